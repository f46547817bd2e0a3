"""The Gaussian mechanism, calibrated by dp-accounting's exact analysis (Balle and Wang, 2018)."""

import math
import random
from collections.abc import Sequence
from functools import cache

import numpy as np

# Adding or removing an image adds, drops or swaps at most one row of the sum. Rows are
# non-negative with norm at most 1, so two of them lie at most this far apart.
SENSITIVITY = math.sqrt(2)


@cache
def noise_multiplier(epsilon: float, delta: float) -> float:
    from dp_accounting import get_sigma_gaussian  # a second to import, which unprotected uploads need not pay

    return float(get_sigma_gaussian(epsilon, delta))


def composed_epsilon(multipliers: Sequence[float], delta: float) -> float:
    """Gaussian mechanisms compose exactly into one."""
    from dp_accounting import get_epsilon_gaussian

    return float(get_epsilon_gaussian(sum(m**-2 for m in multipliers) ** -0.5, delta))


def choose_images(predicted: np.ndarray, per_class: int, source: random.Random) -> list[int]:
    """At most `per_class` random images of each predicted class, so that favourites do not dominate the sum."""
    chosen = []
    for label in np.unique(predicted):
        members = np.flatnonzero(predicted == label).tolist()
        chosen += source.sample(members, min(per_class, len(members)))
    return chosen


def add_noise(values: np.ndarray, deviation: float, source: random.Random) -> np.ndarray:
    """Rounded to float32, which drops the low bits that attacks on floating-point samplers read."""
    noise = np.array([source.gauss(0, deviation) for _ in range(len(values))])
    return (values + noise).astype(np.float32)
