"""Each picture's likeliest classes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dua.base.errors import DuaError
from dua.device.observing import judge, probabilities
from dua.images.sources import Images, Place, read_batches
from dua.inference.model import Model

_BLANK = 2  # the most that a blank picture's pixels differ by, in each channel


class Prediction(NamedTuple):
    """A picture's likeliest class, and the chance that it is right."""

    path: Place
    label: str
    confidence: float


class Guess(NamedTuple):
    """A class, and the chance that it is right."""

    label: str
    confidence: float


class Ranking(NamedTuple):
    """A picture's likeliest classes, in order."""

    path: Place
    top: list[Guess]


def rank(model: Model, images: Images, top: int = 3) -> Iterator[Ranking]:
    """The `top` likeliest classes of each readable picture, or all if the model has fewer."""
    if top < 1:
        raise DuaError(f"`top` must be at least 1, not {top}")
    for places, pixels in read_batches(images, model.stem.architecture.preprocessing):
        is_blank = np.ptp(pixels, axis=(2, 3)).max(1) <= _BLANK  # older models and experts cannot tell
        yield from rankings(model, places, model.stem.encode(pixels), top, is_blank)


def rankings(
    model: Model, places: Sequence[Place], features: np.ndarray, top: int, is_blank: np.ndarray | bool = False
) -> Iterator[Ranking]:
    """Like `rank`, for stem features."""
    judged, names = judge(model, features), model.labels
    chances = probabilities(judged) * ~np.reshape(is_blank, (-1, 1))
    for place, row, order in zip(places, chances, np.argsort(-judged.scores, stable=True)[:, :top], strict=True):
        yield Ranking(place, [Guess(names[index], float(row[index])) for index in order])


def predict(model: Model, images: Images) -> Iterator[Prediction]:
    """One choice among all classes for each readable picture."""
    return (Prediction(path, *top[0]) for path, top in rank(model, images, 1))
