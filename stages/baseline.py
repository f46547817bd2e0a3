"""One row of the comparison. All methods are scored on the same images, classes and setting."""

import time

import numpy as np

from dua.base import files
from dua.base.examples import Examples, load_parts, union
from dua.device.adaptation.unlabeled import adapt_model
from dua.device.sending import make_upload
from dua.experiments.baselines.federated import train_federated
from dua.experiments.parameters import Params
from dua.experiments.scores import all_class_scores, class_scores
from dua.networks.classifier.model import Model
from dua.networks.release import Release
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.executor import executor


def _stem_seconds(release: Release, images: float) -> float:
    """Devices compute their features too; the pipeline has them cached."""
    pixels = np.zeros((32, *release.stem.architecture.preprocessing.shape), np.uint8)
    release.stem.encode(pixels[:1])
    started = time.perf_counter()
    release.stem.encode(pixels)
    return (time.perf_counter() - started) * images / len(pixels)


def _dua(params: Params, release: Release, piles: list[Examples]) -> tuple[list[Model], files.Row]:
    personal = [Model.load(paths.personal(user)) for user in params.users]
    make_upload(release, piles[0][:1], params.privacy)  # imports are not device work
    started = time.perf_counter()
    for model, pile in zip(personal, piles, strict=True):
        make_upload(release, pile, params.privacy)
        adapt_model(model, pile, params.adapt.method)
    seconds = time.perf_counter() - started + _stem_seconds(release, sum(map(len, piles)))
    needs = {"labels": params.adapt.method == "adabn-s", "rounds": 1, "seconds": seconds / len(piles)}
    sent = paths.upload(params.users[0]).stat().st_size
    return [Model.load(paths.adapted(user)) for user in params.users], needs | {"bytes": sent}


def _trained(params: Params, name: str, release: Release) -> tuple[Model, files.Row]:
    kind, start, federation = params.data.kind, Model.load(paths.expert(paths.START)), params.baselines.federation
    train = union(load_parts(paths.task_features(task.name))["train"] for task in params.tasks)
    images = len(np.unique(train.ids)) / federation.clients
    if name == "centralised":  # joint training, with the devices sending their images
        sent = round(images * np.prod(start.stem.architecture.preprocessing.shape))
        return Model.load(paths.JOINT), {"labels": True, "rounds": 1, "seconds": 0, "bytes": sent}
    method, split = name.split("-")
    federation = federation if method == "fedprox" else federation.model_copy(update={"mu": 0})
    with executor() as mapper:
        model, cost = train_federated(start, train, split, params.train.of(kind), federation, params.seed, mapper)
    seconds = cost.seconds / federation.clients + _stem_seconds(release, images)
    return model, {
        "labels": True,
        "rounds": federation.rounds,
        "seconds": seconds,
        "bytes": cost.bytes_sent // federation.clients,
    }


def main(params: Params, name: str) -> None:
    release, users = Release.load(paths.DEVICE_RELEASE), [load_parts(paths.set_features(user)) for user in params.users]
    if name == "dua":
        models, needs = _dua(params, release, [user["pile"] for user in users])
    else:
        model, needs = _trained(params, name, release)
        models = [model] * len(users)
    scores = []
    for model, user in zip(models, users, strict=True):
        images = user["score"].among(release.classes)
        scores.append(all_class_scores(release, class_scores(model, images), model.classes, images.labels))
    means = {key: float(np.mean([score[key] for score in scores])) for key in scores[0]}
    files.write_json(paths.DETAILS / "baselines" / f"{name}.json", means | needs)


if __name__ == "__main__":
    run(main)
