"""The upper bounds: the same network on all tasks at once and, for frozen photograph features, a linear probe."""

from dataclasses import replace

from dua.base import files
from dua.base.examples import join, load_parts, union
from dua.experiments.baselines.pooled import linear_probe, train_pooled
from dua.experiments.parameters import Params
from dua.networks.classifier.model import Model
from dua.pipeline import paths
from dua.pipeline.runner import run


def main(params: Params) -> None:
    kind, start = params.data.kind, Model.load(paths.expert(paths.START))
    tasks = [load_parts(paths.task_features(task.name)) for task in params.tasks]
    train, validation = (union([task.pop(part) for task in tasks]) for part in ("train", "validation"))
    settings = params.train.of(kind).model_copy(update={"epochs": params.joint.of(kind)})
    model = train_pooled(start, train, validation, settings, params.seed)
    replace(model, tasks={"joint": model.classes}).save(paths.JOINT)
    probed = kind == "photos" and train.inputs.ndim == 2 and len(train.classes) > 1
    files.save(paths.PROBE, "probe", linear_probe(join([train, validation])) if probed else {})


if __name__ == "__main__":
    run(main)
