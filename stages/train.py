"""Train one task's expert."""

from dataclasses import replace

from dua.base import files
from dua.base.errors import DuaError
from dua.base.examples import load_parts
from dua.experiments.parameters import Params
from dua.networks.classifier.model import Model
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.experts import train_expert
from dua.server.memory import Memory


def main(params: Params, task: str, after: str) -> None:
    kind, previous, memory = params.data.kind, Model.load(paths.expert(after)), None
    if task in previous.tasks:
        raise DuaError(f"the earlier release already has a task named {task}; rename the new one")
    if params.memory.keep == "statistics":
        settings = params.memory.of(kind)
        memory = (
            replace(Memory.load(paths.statistics(after)), settings=settings) if previous.tasks else Memory(settings)
        )
    parts = load_parts(paths.task_features(task))
    expert, memory, history = train_expert(
        previous, task, parts["train"], parts["validation"], memory, params.train.of(kind), params.seed
    )
    expert.save(paths.expert(task))
    if memory:
        memory.save(paths.statistics(task))
    else:
        files.save(paths.statistics(task), "statistics", {})
    files.write_json(paths.DETAILS / "training" / f"{task}.json", history)


if __name__ == "__main__":
    run(main)
