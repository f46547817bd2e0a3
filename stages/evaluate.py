"""Score one user's models on their own images, or on an unseen set."""

import numpy as np

from dua.base import files
from dua.base.examples import load_parts
from dua.device.adaptation.unlabeled import adapt_model
from dua.experiments.analyses import analyse
from dua.experiments.counting import per_class
from dua.experiments.parameters import Params
from dua.networks.classifier.model import Model, load_heads
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.holdings import ServerRelease
from dua.server.inbox import read_upload
from dua.server.rules.by_importance import chosen_weights


def main(params: Params, name: str, user: str) -> None:
    release, parts = ServerRelease.load(paths.RELEASE), load_parts(paths.set_features(name))
    weights = chosen_weights(release, read_upload(paths.upload(user), release), params.merge.weights)
    model = Model.load(paths.personal(user))
    if name == user:
        adapted = Model.load(paths.adapted(user))
    else:
        adapted = adapt_model(model, parts["pile"], params.adapt.method, params.seed)
    images = parts["score"].among(model.classes)
    results = analyse(release, weights, model, load_heads(paths.heads(user)), adapted, images, params.unseen_tasks)

    folder, classes, cells = paths.DETAILS / "sets" / name, [], []
    for table in results["tables"]:
        key = {"model": table["model"], "setting": table["setting"]}
        counts = per_class(np.array(table["confusion"]))
        for true, row, confused in zip(table["classes"], counts, table["confusion"], strict=True):
            classes.append(key | {"class": true} | row)
            cells += [
                key | {"true": true, "predicted": p, "images": n}
                for p, n in zip(table["classes"], confused, strict=True)
            ]
    files.write_json(folder / "results.json", results | {"head_config": model.head.config})
    files.write_csv(folder / "per_class.csv", classes)
    files.write_csv(folder / "confusion.csv", cells)
    files.write_csv(folder / "unseen_tasks.csv", results["unseen_tasks"])


if __name__ == "__main__":
    run(main)
