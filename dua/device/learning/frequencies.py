"""The bias that makes each class as common among a pile's labels as it is thought to be."""

import numpy as np

from dua.base.rows import softmax

_MOST_PENALTY = 2.3  # a missing class is ten times less likely than the commonest, so clear evidence wins it back
_ROUNDS = 30


def favouring(frequencies: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Bayes's rule for a taste: log(frequency_c / usual_c), measured from the commonest class, and bounded."""
    bias = np.log(frequencies / usual)
    return np.clip(bias - bias[frequencies.argmax()], -_MOST_PENALTY, 0)


def evening(scores: np.ndarray, usual: np.ndarray, stiffness: float) -> np.ndarray:
    """Solves  bias_c = -stiffness * log(share_c / usual_c),  with share_c the mean chance of c under that bias.

    An infinite stiffness would force the usual shares (Sinkhorn). A finite one moves only doubtful pictures.
    """
    (pictures, classes), bias = scores.shape, np.zeros_like(usual)
    for _ in range(_ROUNDS if stiffness else 0):
        shares = (softmax(scores + bias).sum(0) + classes * usual) / (pictures + classes)
        bias = bias - (stiffness * np.log(shares / usual) + bias) / (1 + stiffness)
    return bias
