"""The frozen stem for digits: two layers of whitened patch filters, then a projection."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class PatchStem(nn.Module):
    """uint8 (n, 1, 32, 32) to (n, 320). Taking the first layer's magnitude makes it blind to polarity."""

    FEATURES = 320
    edge_filters: Tensor
    shape_filters: Tensor
    shape_bias: Tensor
    centre: Tensor
    projection: Tensor
    window: Tensor

    def __init__(self) -> None:
        super().__init__()
        edges, shapes, rows, columns = 64, 192, 6, 4
        self.register_buffer("edge_filters", torch.zeros(edges, 1, 5, 5))
        self.register_buffer("shape_filters", torch.zeros(shapes, edges, 2, 2))
        self.register_buffer("shape_bias", torch.zeros(shapes))
        self.register_buffer("centre", torch.zeros(shapes * rows * columns))
        self.register_buffer("projection", torch.zeros(shapes * rows * columns, self.FEATURES))
        # House numbers have neighbours at their sides, which should count for less.
        self.register_buffer("window", torch.exp(-0.5 * torch.linspace(-1, 1, columns) ** 2), persistent=False)

    def normalise(self, pixels: Tensor) -> Tensor:
        """The middle columns, at mean 0 and about unit contrast."""
        middle = pixels[..., 4:-4].float()
        middle = middle - middle.mean((1, 2, 3), keepdim=True)
        return middle / (middle.square().mean((1, 2, 3), keepdim=True).sqrt() + 2)

    def edges(self, pixels: Tensor) -> Tensor:
        """The first layer's pooled responses."""
        filters = self.edge_filters.to(memory_format=torch.channels_last)
        return functional.avg_pool2d(functional.conv2d(self.normalise(pixels), filters).abs_(), 2).sqrt_()

    def shapes(self, pixels: Tensor) -> Tensor:
        """The second layer's pooled responses, as one unit vector per image."""
        responses = functional.conv2d(self.edges(pixels), self.shape_filters, self.shape_bias).relu_()
        pooled = functional.avg_pool2d(responses, 3, 2).sqrt_() * self.window
        return functional.normalize(pooled.permute(0, 2, 3, 1).flatten(1))

    def forward(self, pixels: Tensor) -> Tensor:
        return (self.shapes(pixels) - self.centre) @ self.projection
