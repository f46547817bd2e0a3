"""Layers without weights that turn stored pixels or features into a network's input."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class ThesisPixels(nn.Module):
    """The thesis normalises grey sources with MNIST's moments and colour ones with 0.5."""

    def forward(self, pixels: Tensor) -> Tensor:
        planes = pixels.flatten(2).float()
        grey = (planes[:, 1:] - planes[:, :1]).abs().amax((1, 2))[:, None] == 0
        mean, deviation = torch.where(grey, 0.1307, 0.5), torch.where(grey, 0.3081, 0.5)
        return planes.flatten(1).sub_(255 * mean).div_(255 * deviation)


class PhotoPixels(nn.Module):
    """A backbone's normalisation; while training, after a random resized crop and flip."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(-1, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        images = (pixels.float() - self.mean) / self.deviation
        return _crop_and_flip(images) if self.training else images


def _crop_and_flip(images: Tensor) -> Tensor:
    area, aspect, x, y, flip = torch.rand(5, len(images))
    area, aspect = 0.08 + 0.92 * area, torch.exp((2 * aspect - 1) * math.log(4 / 3))
    width, height = (area * aspect).sqrt().clamp(max=1), (area / aspect).sqrt().clamp(max=1)
    zero, across = torch.zeros_like(x), torch.where(flip < 0.5, -width, width)
    return warp(images, [across, zero, (2 * x - 1) * (1 - width), zero, height, (2 * y - 1) * (1 - height)])


def warp(images: Tensor, entries: list[Tensor]) -> Tensor:
    """Resample each image through its affine map, given as the six entries of a 2x3 matrix."""
    maps = torch.stack(entries, 1).view(-1, 2, 3).to(images.device)
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


class UnitScale(nn.Module):
    """Features of mean square 1, so that one set of training settings suits every frozen backbone."""

    def forward(self, features: Tensor) -> Tensor:
        return functional.normalize(features) * features.shape[1] ** 0.5
