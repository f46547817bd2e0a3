"""What a model holds beside its networks: how it sees the server's data."""

from typing import Any, NamedTuple

import numpy as np

from dua.base.rows import highest, unit


class Calibration(NamedTuple):
    """A user's pictures are measured against it."""

    scale: np.ndarray  # turns the head's outputs into log-probabilities
    centroids: np.ndarray  # each class's mean trunk output
    confidence: np.ndarray
    likeness: np.ndarray  # the median of `likeness` over the server's data


class Landmarks(NamedTuple):
    """What a device needs to learn its user, and to notice pictures of no class. Models of format 1 have none."""

    means: np.ndarray  # each class's mean point; see `Model.points`
    frequencies: np.ndarray  # how common the head takes each class to be
    clutter_weight: np.ndarray  # one row, or none: the log-odds that the trunk's outputs are those of clutter
    clutter_bias: np.ndarray


class Correction(NamedTuple):
    """What a model that was adapted in format 1 adds to its scores, as a linear function of the trunk's outputs."""

    weight: np.ndarray
    bias: np.ndarray


def likeness(hidden: Any, centroids: Any, xp: Any = np) -> Any:
    """The cosine between each image and the class centroid nearest to it, as a column."""
    middle = centroids.mean(0)
    return highest(unit(hidden - middle) @ unit(centroids - middle).T, xp)
