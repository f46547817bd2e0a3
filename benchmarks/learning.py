"""What a device gains from adapting and teaching, on labelled folders. docs/learning.md gives the commands.

Each model stands for one seed. Half of each folder is the user's pile, and the other half is scored.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dua.base.examples import Examples
from dua.base.seeds import rng
from dua.base.tensorfile import digest
from dua.data.users import pile_and_score
from dua.device.adaptation import adapt_model
from dua.device.learning.asking import most_helpful
from dua.device.observing import judge, probabilities, seen
from dua.device.piles import labelled_batches
from dua.device.teaching import teach_model
from dua.experiments.scores import task_unknown
from dua.inference.model import Model

_PILE, _SMALL_PILE, _ASKED_PER_CLASS, _NEW_IMAGES, _DRAWS = 450, 50, 3, 5, 5
Row = tuple[str, float, float]  # what was done, and the figure before and after, in %
_encoded: dict[tuple[str, Path], Examples] = {}


def features(model: Model, folder: Path) -> Examples:
    key = digest(model.stem.quantised, model.stem.arrays()), folder
    if key not in _encoded:
        batches = [(n, model.stem.encode(pixels)) for n, pixels in labelled_batches(model.stem, folder, None, ())]
        classes, labels = np.unique([name for names, _ in batches for name in names], return_inverse=True)
        inputs, count = np.concatenate([rows for _, rows in batches]), len(labels)
        _encoded[key] = Examples(inputs, labels, np.arange(count), np.full(count, -1), tuple(classes.tolist()))
    return _encoded[key]


def taught(model: Model, lessons: Examples) -> Model:
    names, copies = [lessons.classes[label] for label in lessons.labels], [each.tobytes() for each in lessons.ids]
    return teach_model(model, lessons.inputs, names, copies)


def first(pile: Examples, count: int) -> Examples:
    return pile[np.concatenate([np.flatnonzero(pile.labels == label)[:count] for label in np.unique(pile.labels)])]


def confidence(model: Model, inputs: np.ndarray) -> np.ndarray:
    return probabilities(judge(model, inputs)).max(1)


def compared(name: str, before: Model, after: Model, score: Examples) -> Row:
    return name, 100 * task_unknown(before, score), 100 * task_unknown(after, score)


def known_classes(model: Model, pile: Examples, score: Examples, random: np.random.Generator) -> Iterator[Row]:
    adapted = adapt_model(model, pile)
    yield compared("whole pile", model, adapted, score)
    yield compared(f"pile of {_SMALL_PILE}", model, adapt_model(model, pile[:_SMALL_PILE]), score)
    for count in (1, 2, 3):
        held = random.permutation(pile.classes)[:count].tolist()
        narrow = adapt_model(model, pile.among(held))
        yield compared(f"user with {count} of the classes", model, narrow, score.among(held))
        if count == 1:
            yield compared("pile of one class, scored on all", model, narrow, score)
    for count in (1, 2, 3, 10):
        yield compared(f"{count} labels a class, adapted", model, taught(adapted, first(pile, count)), score)
        yield compared(f"{count} labels a class, not adapted", model, taught(model, first(pile, count)), score)
    points, count = seen(model, pile.inputs).points, _ASKED_PER_CLASS * len(model.classes)
    asked = taught(adapted, pile[most_helpful(points, judge(adapted, pile.inputs).scores, points[:0], count)])
    yield compared(f"{count} labels chosen by ask, adapted", model, asked, score)
    ten = pile[:10]
    wrong = replace(ten, labels=(ten.labels + (np.arange(10) == 0)) % len(ten.classes))
    yield compared("10 labels: all right, then one wrong", taught(model, ten), taught(model, wrong), score)
    for name, each in (("as served", model), ("adapted", adapted), ("adapted and taught", asked)):
        sure = confidence(each, score.inputs)
        yield f"{name}: accuracy, mean confidence", 100 * task_unknown(each, score), 100 * sure.mean()
        yield f"{name}: confidence above 0.5", np.nan, 100 * np.mean(sure > 0.5)


def new_classes(model: Model, pile: Examples, score: Examples) -> Iterator[Row]:
    for name in (name for name in pile.classes if name not in model.classes):
        for state, base in (("not adapted", model), ("adapted", adapt_model(model, pile))):
            after = taught(base, pile.among([name])[:_NEW_IMAGES])
            yield compared(f"new class, {state}: its recall", base, after, score.among([name]))
            yield compared(f"new class, {state}: the others", base, after, score.among(model.classes))


def rows(model: Model, seed: int, folders: list[Path], unrelated: Path | None) -> Iterator[tuple[object, ...]]:
    strangers = features(model, unrelated).inputs if unrelated else None
    for folder in folders:
        for draw in range(_DRAWS):
            random = rng(seed, folder.name, draw)
            pile, score = pile_and_score(features(model, folder), random).values()
            pile = pile[:_PILE]
            if set(pile.classes) - set(model.classes):
                yield from ((folder.name, *row) for row in new_classes(model, pile, score))
                continue
            yield from ((folder.name, *row) for row in known_classes(model, pile, score, random))
            if strangers is not None:
                shares = (100 * np.mean(confidence(m, strangers) > 0.5) for m in (model, adapt_model(model, pile)))
                yield folder.name, "unrelated pictures above 0.5: as served, adapted", *shares


def seconds_to_adapt(model: Model, folder: Path, count: int) -> float:
    inputs = np.resize(features(model, folder).inputs, (count, model.stem.backbone_width))
    pile = inputs + rng("speed").random(inputs.shape, np.float32) / 10  # copies would count once
    started = time.perf_counter()
    adapt_model(model, pile)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, nargs="+", required=True)
    parser.add_argument("--users", type=Path, nargs="+", required=True, help="folders with a subfolder per class")
    parser.add_argument("--unrelated", type=Path, help="such a folder, of classes that the models lack")
    options = parser.parse_args()
    models = [Model.load(path) for path in options.models]
    found = (row for seed, model in enumerate(models) for row in rows(model, seed, options.users, options.unrelated))
    table = pd.DataFrame(found, columns=["user", "step", "before", "after"]).eval("change = after - before")
    summary = table.groupby(["user", "step"], sort=False).agg(
        before=("before", "mean"), after=("after", "mean"), change=("change", "mean"), worst=("change", "min")
    )
    print(summary.round(1).to_string())
    for count in (1000, 10_000, 100_000):
        print(f"adapting to {count:,} pictures' features: {seconds_to_adapt(models[0], options.users[0], count):.2f} s")


if __name__ == "__main__":
    main()
