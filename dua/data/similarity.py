"""Recognise a photograph that was resized, recompressed or retouched."""

import numpy as np
from PIL import Image

_SIDE, _ALIKE = 16, 0.95


class NearDuplicates:
    """Pictures, (channels, size, size), are alike when their small grey versions correlate."""

    def __init__(self) -> None:
        self._known = np.empty((0, _SIDE**2), np.float32)
        self._added: list[np.ndarray] = []

    def add(self, pixels: np.ndarray) -> None:
        """Remember a picture."""
        self._added.append(_sketch(pixels))

    def __contains__(self, pixels: np.ndarray) -> bool:
        if self._added:
            self._known, self._added = np.vstack([self._known, *self._added]), []
        return bool((self._known @ _sketch(pixels) > _ALIKE).any())


def _sketch(pixels: np.ndarray) -> np.ndarray:
    small = np.asarray(Image.fromarray(pixels.mean(0, dtype=np.float32)).resize((_SIDE, _SIDE), Image.Resampling.BOX))
    centred = (small - small.mean()).ravel()
    return centred / max(float(np.linalg.norm(centred)), 1e-6)
