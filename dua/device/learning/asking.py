"""Choose the pictures whose labels would help most: doubtful ones that many other doubtful ones resemble."""

import numpy as np

from dua.base.rows import highest, softmax, unit

_SHARPNESS = 3  # a label says little about a picture that is only somewhat like it
_SOFTENING = 2.0  # a pile that has taught itself is too sure of its own mistakes
_SAME_PICTURE = 0.99


def most_helpful(points: np.ndarray, scores: np.ndarray, taught: np.ndarray, count: int) -> list[int]:
    """Greedily, the picture j with the greatest  sqrt(doubt_j) * sum_i doubt_i * max(0, likeness_ij - covered_i).

    `covered_i` is picture i's greatest likeness to one that is chosen, or among the points `taught` already.
    """
    directions = unit(np.vstack([points, taught]) - points.mean(0))
    cosines = (directions @ directions[: len(points)].T).clip(0, 1)
    likeness, open_ = cosines**_SHARPNESS, (cosines[len(points) :] < _SAME_PICTURE).all(0)
    covered, likeness = likeness[len(points) :].max(0, initial=0), likeness[: len(points)]
    np.fill_diagonal(likeness, 0)
    np.fill_diagonal(likeness, likeness.max(1))  # or an outlier would be chosen for its own sake
    doubt, chosen = 1 - highest(softmax(scores / _SOFTENING))[:, 0], []
    for _ in range(min(count, int(open_.sum()))):
        gains = np.sqrt(doubt) * (np.maximum(likeness - covered, 0) @ doubt)
        chosen.append(int(np.where(open_, gains, -1).argmax()))
        covered, open_[chosen[-1]] = np.maximum(covered, likeness[chosen[-1]]), False
    return chosen
