"""The ten corruptions of the transform prior, after ImageNet-C (Hendrycks and Dietterich, 2019) at severity 3.

Lengths are given for 224 pixels and scale with the picture. Spatter and elastic are simpler than the originals.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage, signal

type Random = np.random.Generator


def _scale(image: np.ndarray) -> float:
    return image.shape[-1] / 224


def _spatter(image: np.ndarray, rng: Random) -> np.ndarray:
    liquid = ndimage.gaussian_filter(rng.normal(size=image.shape[1:]), 2 * _scale(image))
    drops = ndimage.gaussian_filter((liquid > 1.3 * liquid.std()).astype(float), _scale(image))
    return image + 0.5 * drops * np.array([0.69, 0.93, 0.93])[: len(image), None, None]


def _elastic(image: np.ndarray, rng: Random) -> np.ndarray:
    side = image.shape[-1]
    flow = ndimage.gaussian_filter(rng.uniform(-1, 1, (2, side, side)), (0, 0.01 * side, 0.01 * side))
    where = np.indices((side, side)) + flow * 0.005 * side / flow.std()
    return np.stack([ndimage.map_coordinates(plane, where, order=1, mode="reflect") for plane in image])


def _saturation(image: np.ndarray, _: Random) -> np.ndarray:
    value = image.max(0)
    return value - (value - image) * np.minimum(2, value / np.maximum(value - image.min(0), 1e-6))


def _brightness(image: np.ndarray, _: Random) -> np.ndarray:
    value = image.max(0) + 1e-6
    return (image + 1e-6) * np.minimum(value + 0.3, 1) / value


def _defocus(image: np.ndarray, _: Random) -> np.ndarray:
    radius = 6 * _scale(image)
    reach = int(np.ceil(radius))
    disk = np.clip(radius + 0.5 - np.hypot(*np.indices((2 * reach + 1,) * 2) - reach), 0, 1)
    padded = np.pad(image, ((0, 0), (reach, reach), (reach, reach)), mode="reflect")
    return signal.fftconvolve(padded, disk[None] / disk.sum(), mode="valid", axes=(1, 2))


def _jpeg(image: np.ndarray, _: Random) -> np.ndarray:
    stream = io.BytesIO()
    Image.fromarray(np.rint(255 * image).astype(np.uint8).transpose(1, 2, 0).squeeze()).save(stream, "JPEG", quality=15)
    return np.atleast_3d(np.asarray(Image.open(stream))).transpose(2, 0, 1) / 255


CORRUPTIONS: dict[str, Callable[[np.ndarray, Random], np.ndarray]] = {
    "spatter": _spatter,
    "elastic": _elastic,
    "saturation": _saturation,
    "defocus": _defocus,
    "gaussian_noise": lambda image, rng: image + rng.normal(0, 0.18, image.shape),
    "brightness": _brightness,
    "gaussian_blur": lambda image, _: ndimage.gaussian_filter(image, 3 * _scale(image), axes=(1, 2)),
    "jpeg": _jpeg,
    "contrast": lambda image, _: 0.2 * image + 0.8 * image.mean((1, 2), keepdims=True),
    "impulse_noise": lambda x, rng: np.where(rng.random(x.shape) < 0.09, rng.integers(0, 2, x.shape), x),
}


def corrupt(images: np.ndarray, name: str, rng: Random) -> np.ndarray:
    """uint8 images, (n, channels, size, size), under the corruption of this name."""
    corrupted = np.empty_like(images)
    for index, image in enumerate(images):
        corrupted[index] = np.rint(255 * np.clip(CORRUPTIONS[name](image / 255, rng), 0, 1))
    return corrupted
