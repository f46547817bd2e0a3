"""Bring digits into one frame, judging by each picture alone and never by its source."""

import numpy as np
from PIL import Image

from dua.images.paper import ink_if_clean, ink_on_paper
from dua.protocol.architecture import Preprocessing

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BOX = 20  # MNIST fits its digits into this many pixels and centres their mass
_THUMBNAIL = 32  # the largest picture that is already a cut-out digit
_SMALL_SCAN = 200  # up to this side, NumPy's calls cost more than its work
_CHUNK = 2**20  # pixels at a time


def prepare_digits(images: np.ndarray, spec: Preprocessing) -> np.ndarray:
    """uint8 (n, height, width, 1 or 3) to uint8 (n, channels, size, size).

    Ink on a plain ground becomes light on black, boxed and centred as in MNIST. The thesis takes its
    data sets as they are, so its style reframes only what cannot be from one of them.
    """
    prepare = _scans if max(images.shape[1:3]) > _THUMBNAIL else _thumbnails
    step = max(1, _CHUNK // (images.shape[1] * images.shape[2]))
    return np.concatenate([prepare(images[start : start + step], spec) for start in range(0, len(images) or 1, step)])


def _scans(images: np.ndarray, spec: Preprocessing) -> np.ndarray:
    count, height, width, channels = images.shape
    greys = images if channels == 1 else np.asarray(Image.fromarray(images.reshape(-1, width, 3)).convert("L"))
    greys = greys.reshape(count, height, width)
    prepared, is_clean = np.empty((count, *spec.shape), np.uint8), np.zeros(count, bool)
    if count and max(height, width) <= _SMALL_SCAN:
        inks, is_clean = ink_if_clean(greys)
        prepared[is_clean] = _frame(inks[is_clean], spec.size)[:, None]
    for index in np.flatnonzero(~is_clean):
        ink = ink_on_paper(greys[index])
        prepared[index] = _unframed(images[index, None], spec)[0] if ink is None else _frame(ink[None], spec.size)
    return prepared


def _thumbnails(images: np.ndarray, spec: Preprocessing) -> np.ndarray:
    height, width = images.shape[1:3]
    prepared = np.empty((len(images), *spec.shape), np.uint8)
    ink, plain = _separate_ink(_grey(images))
    if spec.style == "thesis-digits":
        plain &= (images[:, :: height - 1 or 1, :: width - 1 or 1] > 250).all((1, 2, 3))
        plain &= (images == images[..., :1]).all((1, 2, 3))  # SVHN has colour
    if plain.any():
        prepared[plain] = _frame(ink[plain], spec.size)[:, None]
    if not plain.all():
        prepared[~plain] = _unframed(images[~plain], spec)
    return prepared


def _unframed(images: np.ndarray, spec: Preprocessing) -> np.ndarray:
    planes = images.transpose(0, 3, 1, 2) if spec.style == "thesis-digits" else _grey(images)[:, None]
    height, width = planes.shape[2:]
    if spec.style == "thesis-digits" and height == width and spec.size <= height <= _THUMBNAIL:
        edge = (height - spec.size) // 2
        return planes[..., edge : edge + spec.size, edge : edge + spec.size]
    rows, columns = (_resampler(np.array([(n - 1) / 2]), np.array([n]), n, spec.size) for n in (height, width))
    rows, columns = (matrix / matrix.sum(2, keepdims=True) for matrix in (rows, columns))
    return np.rint(rows @ planes @ columns.mT)


def _grey(images: np.ndarray) -> np.ndarray:
    levels = images.astype(np.float32)
    return (levels.reshape(-1, 3) @ _LUMA).reshape(images.shape[:3]) if images.shape[-1] == 3 else levels[..., 0]


def _separate_ink(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each picture's ink from 0 to 1, and whether it does lie on a plain ground."""
    low, high = grey.min((1, 2), keepdims=True), grey.max((1, 2), keepdims=True)
    ink = (grey - low) / np.maximum(high - low, 1)
    light = ink[:, :, [0, -1]].mean((1, 2)) > 0.5
    ink[light] = 1 - ink[light]
    plain = ((ink < 0.02).mean((1, 2), np.float32) > 0.3) & ((high - low).ravel() > 128)
    return ink, plain & (ink.max((1, 2)) > 0)


def _frame(ink: np.ndarray, size: int) -> np.ndarray:
    centres, extents = [], []
    strokes = ink * (ink > 0.25)
    for mass in (strokes.sum(2), strokes.sum(1)):
        mass = mass / mass.sum(1, keepdims=True)
        running = mass.cumsum(1)
        centres.append(mass @ np.arange(mass.shape[1]))
        extents.append((running < 0.995).sum(1) - (running < 0.005).sum(1) + 1)  # dust is no part of the box
    span = np.maximum(*extents) * size / _BOX
    centres = [centre - span / size / 2 for centre in centres]  # MNIST's centre is half a pixel past the middle
    rows, columns = (_resampler(centre, span, n, size) for centre, n in zip(centres, ink.shape[1:], strict=True))
    framed = rows @ ink @ columns.mT
    return np.rint(255 * framed / np.maximum(framed.max((1, 2), keepdims=True), 1e-6))


def _resampler(centre: np.ndarray, span: np.ndarray, length: int, size: int) -> np.ndarray:
    """Matrices that map `span` pixels around `centre` to `size`, with an antialiasing triangle filter."""
    step = (span / size).astype(np.float32)[:, None, None]
    offsets = np.arange(size, dtype=np.float32)[:, None] - (size - 1) / 2
    distance = abs(np.arange(length, dtype=np.float32) - (centre.astype(np.float32)[:, None, None] + offsets * step))
    reach = np.maximum(step, 1)
    return np.maximum(1 - distance / reach, 0) / reach
