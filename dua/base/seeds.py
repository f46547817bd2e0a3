"""Seeds named after their purpose, so that adding a task or a user changes no other draw."""

import hashlib
import json

import numpy as np


def derive(*names: object) -> int:
    """A 63-bit seed that depends on these names alone."""
    digest = hashlib.sha256(json.dumps([str(name) for name in names]).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def rng(*names: object) -> np.random.Generator:
    """A generator seeded by `derive`."""
    return np.random.default_rng(derive(*names))
