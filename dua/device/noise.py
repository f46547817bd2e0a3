"""OpenDP's Gaussian mechanism, which samples the discrete Gaussian exactly, and its accounting.

Noise of deviation m times the sensitivity is zero-concentrated differentially private with rho = 1 / (2 m^2), whether
it is discrete or continuous. Rho adds up over uploads, and OpenDP turns it into an epsilon for a given delta.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from opendp import combinators, domains, measurements, metrics
from opendp.mod import Measurement, binary_search, enable_features

enable_features("contrib")  # OpenDP's Gaussian mechanism is behind this switch
_MULTIPLIERS = (1e-2, 1e5)  # enough for every epsilon and delta that `Privacy` allows


def _mechanism(deviation: float, whole: bool = True) -> Measurement:
    atom = domains.atom_domain(T="i64") if whole else domains.atom_domain(T="f64", nan=False)
    return measurements.make_gaussian(domains.vector_domain(atom), metrics.l2_distance(T="f64"), deviation)


def composed_epsilon(multipliers: Sequence[float], delta: float) -> float:
    """The epsilon of several uploads together, each with this noise per unit of sensitivity."""
    together = _mechanism(sum(m**-2 for m in multipliers) ** -0.5)
    return float(combinators.make_zCDP_to_approxDP(together).map(1.0).epsilon(delta))


@cache
def noise_multiplier(epsilon: float, delta: float) -> float:
    """The least noise per unit of sensitivity that gives this guarantee."""
    return float(binary_search(lambda multiplier: composed_epsilon([multiplier], delta) <= epsilon, _MULTIPLIERS))


def add_noise(values: np.ndarray, deviation: float, seed: int | None) -> np.ndarray:
    """Whole numbers stay whole. OpenDP cannot be seeded, so a simulation gets NumPy's normal noise."""
    whole = values.dtype.kind == "i"
    if seed is None:
        return np.array(_mechanism(deviation, whole)(values.tolist()), values.dtype)
    noise = np.random.default_rng(seed).normal(0, deviation, len(values))
    return values + (np.rint(noise).astype(values.dtype) if whole else noise)
