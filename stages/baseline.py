"""One row of the comparison. All methods are scored on the same images, classes and setting."""

import numpy as np

from dua.base.examples import load_parts, union
from dua.base.writing import write_json
from dua.data.tasks import Task
from dua.experiments.baselines.costs import dua_needs, stem_seconds
from dua.experiments.baselines.federated import Federation, train_federated
from dua.experiments.results import BaselineResult, Needs
from dua.experiments.scores import all_class_scores, class_scores
from dua.experiments.views import seen_by
from dua.networks.classifier.model import Model
from dua.networks.release import Release
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.protocol.upload import Privacy
from dua.server.executor import executor
from dua.server.experts import ExpertTraining


def main(
    name: str,
    seed: int,
    tasks: list[Task],
    users: list[str],
    train: ExpertTraining,
    privacy: Privacy,
    adapt_method: str,
    baselines_federation: Federation,
) -> None:
    release, clients = Release.load_unbuilt(paths.RELEASE), baselines_federation.clients
    features = union(load_parts(paths.task_features(task.name))["train"] for task in tasks)
    images = len(np.unique(features.ids)) / clients
    if name == "dua":
        models = [Model.load(paths.adapted(user)) for user in users]
        piles = [load_parts(paths.set_features(user))["pile"] for user in users]
        needs = dua_needs(release, models[0], piles, privacy, adapt_method)
    elif name == "centralised":  # joint training, with the devices sending their images
        models = [Model.load(paths.JOINT)] * len(users)
        sent = round(images * np.prod(release.stem.architecture.preprocessing.shape))
        needs = Needs(labels=True, rounds=1, seconds=0, bytes=sent)
    else:
        (method, split), start = name.split("-"), Model.load(paths.expert(paths.START))
        federation = baselines_federation.model_copy(update={} if method == "fedprox" else {"mu": 0})
        with executor() as mapper:
            model, cost = train_federated(start, features, split, train, federation, seed, mapper)
        models, seconds = [model] * len(users), cost.seconds / clients + stem_seconds(release.stem, images)
        needs = Needs(labels=True, rounds=federation.rounds, seconds=seconds, bytes=cost.bytes_sent // clients)

    scores = []
    for model, user in zip(models, users, strict=True):
        score = seen_by(model.stem, user, "score").among(release.classes)
        scores.append(all_class_scores(release.tasks, class_scores(model, score), model.classes, score.labels))
    known, unknown = np.mean(scores, 0).tolist()
    write_json(paths.baseline(name), BaselineResult(task_known=known, task_unknown=unknown, **dict(needs)))


if __name__ == "__main__":
    run(main)
