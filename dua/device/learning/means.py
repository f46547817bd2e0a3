"""The user's own class means. They tell what the user's pictures look like, and they are all that a new class has."""

from typing import NamedTuple

import numpy as np

from dua.base.rows import UNLABELLED, highest, one_hot, unit

_ROUNDS = 3
_CLAIMED = 0.3  # the weight of an unlabelled picture in a new class's mean, beside 1 for a lesson
_USUAL_COSINE = 0.35  # between two pictures of a class; it counts as one more pair of lessons
_REACH = 1.5  # a new class's pictures lie up to this many times as far from its mean as its lessons do


class Means(NamedTuple):
    """Unit vectors, and each picture's typical cosine with the nearest if that was computed without it."""

    new: np.ndarray
    known: np.ndarray
    typical: float


def class_means(directions: np.ndarray, guesses: np.ndarray, taught: np.ndarray, server: np.ndarray, new: int) -> Means:
    """`guesses` are positions among the `server`'s means, and `taught` among the new classes; either may be unlabelled.

    A new class also claims the unlabelled pictures that lie nearer to its mean than to any other.
    """
    lessons, guessed = one_hot(taught, new), one_hot(guesses, len(server))
    members = np.hstack([lessons, guessed])
    for _ in range(_ROUNDS if new else 0):
        nearest = (directions @ np.vstack([unit(members.T @ directions), server]).T).argmax(1)
        claimed = one_hot(nearest, new) * (taught == UNLABELLED)[:, None]
        members = np.hstack([lessons + _CLAIMED * claimed, guessed * (1 - claimed.sum(1, keepdims=True))])
    sums = members.T @ directions
    products = directions @ sums.T
    lengths = (sums**2).sum(1) - 2 * members * products + members**2
    cosines = np.where(lengths > 1e-3, (products - members) / np.sqrt(np.maximum(lengths, 1e-3)), 0)
    typical = np.median([*highest(cosines)[:, 0], np.sqrt(_USUAL_COSINE)])
    return Means(unit(sums[:new]), unit(sums[new:][members[:, new:].any(0)]), max(float(typical), _USUAL_COSINE))


def bar(lessons: np.ndarray) -> float:
    """The least cosine with a new class's mean:  1 - reach * (1 - r / sqrt(r + (1 - r) / n)).

    With r the mean cosine between its n lessons, the fraction is the cosine that one more would have with their mean.
    """
    count = len(lessons)
    pairs = max(0.0, (float((lessons.sum(0) ** 2).sum()) - count + 2 * _USUAL_COSINE) / (count * (count - 1) + 2))
    return 1 - _REACH * (1 - pairs / np.sqrt(pairs + (1 - pairs) / count))
