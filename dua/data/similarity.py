"""Recognise a photograph that was resized, recompressed or retouched."""

import numpy as np
from PIL import Image

# Correlations of sketches. Copies mostly pass 0.99, and under 1 in 100 different traffic signs passes 0.98.
COPIED, RETOUCHED = 0.98, 0.9
_SIDE, _COARSE_SIDE, _BLOCK = 16, 4, 256
NONE = -1


def sketch(pixels: np.ndarray) -> np.ndarray:
    """A picture, (channels, size, size), as a unit vector: its small grey version less its broad light and shade."""
    small = Image.fromarray(pixels.mean(0, dtype=np.float32)).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    coarse = small.resize((_COARSE_SIDE, _COARSE_SIDE), Image.Resampling.BILINEAR)
    detail = (np.asarray(small) - np.asarray(coarse.resize(small.size, Image.Resampling.BILINEAR))).ravel()
    detail -= detail.mean()
    return detail / max(float(np.linalg.norm(detail)), 1e-3)


def first_alike(sketches: np.ndarray, likeness: float, start: int = 0) -> np.ndarray:
    """For each sketch from `start` on, the position of the first earlier one that is this like it, or `NONE`."""
    found = [np.empty(0, int)]
    for first in range(start, len(sketches), _BLOCK):
        block = sketches[first : first + _BLOCK]
        alike = block @ sketches[: first + len(block)].T > likeness
        alike[:, first:] &= np.tri(len(block), k=-1, dtype=bool)
        found.append(np.where(alike.any(1), alike.argmax(1), NONE))
    return np.concatenate(found)


class NearDuplicates:
    """A growing set of pictures, which also holds whatever is a retouched version of one."""

    def __init__(self) -> None:
        self._known: list[np.ndarray] = []

    def add(self, pixels: np.ndarray) -> None:
        """Remember a picture."""
        self._known.append(sketch(pixels))

    def __contains__(self, pixels: np.ndarray) -> bool:
        return bool(first_alike(np.array([*self._known, sketch(pixels)]), RETOUCHED, len(self._known))[0] != NONE)
