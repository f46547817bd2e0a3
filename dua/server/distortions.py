"""Distorted copies of handwriting, so that other pens, slants and scanners are no surprise."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dua.base.examples import Examples, join
from dua.networks.classifier.layers import warp
from dua.networks.classifier.runtime import seeded


def with_distortions(examples: Examples, copies: int, seed: int) -> Examples:
    """Add copies of the images that were framed as ink, which are those with a black top row."""
    examples = examples.with_inputs(np.asarray(examples.inputs))
    ink = examples[~examples.inputs[:, :, 0].any((1, 2))]
    if not len(ink):
        return examples
    batches = torch.from_numpy(ink.inputs).split(1024)
    with seeded(seed, "distortions"):
        distorted = [ink.with_inputs(torch.cat([distort(b) for b in batches]).numpy()) for _ in range(copies)]
    return join([examples, *distorted])


def distort(pixels: Tensor) -> Tensor:
    """Turn, shear, stretch, thicken or thin, and blur each image at random."""
    turn, shear, wide, tall, x, y, weight, blur = 2 * torch.rand(8, len(pixels)) - 1
    cos, sin = torch.cos(0.2 * turn), torch.sin(0.2 * turn)
    entries = [(0.25 * wide).exp() * cos, 0.25 * shear - sin, 0.05 * x, sin, (0.1 * tall).exp() * cos, 0.05 * y]
    images = warp(pixels.float(), entries)
    weight, blur = weight.view(-1, 1, 1, 1), blur.view(-1, 1, 1, 1)
    sign = weight.sign()  # thicken or thin
    images = images.lerp(sign * _spread(sign * images, torch.maximum), 0.8 * weight.abs())
    images = images.lerp(_spread(images, torch.add) / 9, blur.clamp(min=0))
    return (255 * images / images.amax((1, 2, 3), keepdim=True).clamp(min=1)).round().byte()


def _spread(images: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Combine each 3x3 neighbourhood. PyTorch's pooling is several times slower on one channel."""
    padded = functional.pad(images, (1, 1, 1, 1))
    rows = combine(combine(padded[..., :-2, :], padded[..., 1:-1, :]), padded[..., 2:, :])
    return combine(combine(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])
