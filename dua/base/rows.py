"""Operations on each row of a matrix. They take NumPy's arrays, or PyTorch's with `xp=torch` for the export."""

from typing import Any

import numpy as np

UNLABELLED = -1


def unit(rows: Any) -> Any:
    """Each row at length 1. A row of zeros stays as it is."""
    return rows / ((rows * rows).sum(axis=-1, keepdims=True) + 1e-12) ** 0.5


def highest(rows: Any, xp: Any = np) -> Any:
    """Each row's maximum, as a column."""
    return xp.amax(rows, axis=1, keepdims=True)


def centred(rows: Any) -> Any:
    """Each row at mean 0, which changes no softmax."""
    return rows - rows.mean(axis=1, keepdims=True)


def softmax(scores: Any, xp: Any = np) -> Any:
    """exp(score_c) / sum_k exp(score_k)."""
    powers = xp.exp(scores - highest(scores, xp))
    return powers / powers.sum(axis=1, keepdims=True)


def ramp(values: Any, start: float, end: float) -> Any:
    """0 up to `start`, 1 from `end` on, and a straight line between."""
    return ((values - start) / (end - start)).clip(0.0, 1.0)


def one_hot(labels: np.ndarray, classes: int) -> np.ndarray:
    """A row with a 1 at each label. An unlabelled picture gets zeros."""
    return (labels[:, None] == np.arange(classes)).astype(np.float32)


def overruled(chances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The chances of each class, but certainty where there is a label."""
    return np.where(labels[:, None] == UNLABELLED, chances, one_hot(labels, chances.shape[1]))
