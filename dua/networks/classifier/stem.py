"""The frozen stem, which also knows how to build the trunks that follow it."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from torch import nn

from dua.base import files
from dua.base.settings import Architecture
from dua.networks.classifier.layers import ThesisPixels
from dua.networks.classifier.patches import PatchStem
from dua.networks.classifier.runtime import State, apply, to_arrays, to_state


def front_and_back(architecture: Architecture, download: bool = False) -> tuple[nn.Module, list[nn.Module]]:
    """The stem's module, and the trunk's layers before its dense ones. The first of those has no weights."""
    if architecture.backbone == "pixels":
        return nn.Identity(), [ThesisPixels()]
    if architecture.backbone == "patches":
        return PatchStem(), [nn.Identity()]
    from dua.networks.classifier.backbones import cut_backbone  # timm takes seconds to import

    return cut_backbone(architecture, download)


def with_dense_layers(back: list[nn.Module], width: int, hidden: tuple[int, ...]) -> nn.Sequential:
    layers = list(back)
    for inputs, outputs in zip((width, *hidden), hidden, strict=False):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers).eval()


@dataclass(frozen=True)
class Stem:
    architecture: Architecture
    state: State  # float16, which halves every release and model
    backbone_width: int

    @property
    def trunk_width(self) -> int:
        return (self.backbone_width, *self.architecture.hidden)[-1]

    @cached_property
    def module(self) -> nn.Module:
        module, _ = front_and_back(self.architecture)
        module.load_state_dict(self.state)
        return module.eval().requires_grad_(False)

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        return pixels if self.architecture.cut == "input" else apply(self.module, pixels).numpy()

    @cached_property
    def _template(self) -> nn.Sequential:
        all_frozen = self.architecture.cut == "output"
        back: list[nn.Module] = [nn.Identity()] if all_frozen else front_and_back(self.architecture)[1]
        return with_dense_layers(back, self.backbone_width, self.architecture.hidden)

    def trunk(self, state: State) -> nn.Sequential:
        trunk = copy.deepcopy(self._template)
        trunk.load_state_dict(state)
        return trunk

    def __reduce__(self) -> tuple[Any, ...]:
        """Cluster workers build the cached modules again instead of receiving them."""
        return type(self), (self.architecture, self.state, self.backbone_width)

    def arrays(self) -> files.Arrays:
        return files.prefixed("stem", to_arrays(self.state))

    def header(self) -> files.Row:
        return {
            "architecture": self.architecture.model_dump(),
            "preprocessing": self.architecture.preprocessing.model_dump(),
            "backbone_width": self.backbone_width,
        }

    @classmethod
    def from_file(cls, arrays: files.Arrays, header: files.Row) -> Self:
        architecture = Architecture.model_validate(header["architecture"])
        return cls(architecture, to_state(files.under("stem", arrays)), header["backbone_width"])
