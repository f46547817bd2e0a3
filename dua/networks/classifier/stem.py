"""The frozen stem, which also knows how to build the trunks that follow it."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from dua.base.tensorfile import Arrays, Layout, Mismatch, blaming, expect, prefixed, under
from dua.networks.classifier.layers import ThesisPixels
from dua.networks.classifier.patches import PatchStem
from dua.networks.classifier.products import FastLinearLayers
from dua.networks.classifier.runtime import State, apply, seeded, state_layout, to_arrays, to_state
from dua.protocol.architecture import Architecture
from dua.protocol.model_file import StemFacts


def front_and_back(architecture: Architecture, weights: Path | None = None) -> tuple[nn.Module, list[nn.Module]]:
    """The stem's module, and the trunk's layers before its dense ones. The first of those has no weights."""
    if architecture.backbone == "pixels":
        return nn.Identity(), [ThesisPixels()]
    if architecture.backbone == "patches":
        return PatchStem(), [nn.Identity()]
    from dua.networks.classifier.backbones import cut_backbone  # timm takes seconds to import

    return cut_backbone(architecture, weights)


def dense_layers(width: int, hidden: tuple[int, ...]) -> list[nn.Module]:
    """The layers with which a trunk ends."""
    pairs = zip((width, *hidden), hidden, strict=False)
    return [layer for inputs, outputs in pairs for layer in (nn.Linear(inputs, outputs), nn.ReLU(inplace=True))]


def halved(state: State) -> State:
    """Matrices in float16, which halves every release and model. Variances, among the vectors, need more range."""
    return {name: v.half() if v.is_floating_point() and v.dim() > 1 else v for name, v in state.items()}


@dataclass(frozen=True)
class Stem:
    """Turns pixels into features. Its module is built on first use, since merging needs only the weights."""

    architecture: Architecture
    state: State  # as `halved` gives it
    backbone_width: int
    specialised: bool = False
    file: Path = Path("the stem")  # to blame if the weights do not fit the architecture

    @property
    def trunk_width(self) -> int:
        """The number of inputs of a head."""
        return (self.backbone_width, *self.architecture.hidden)[-1]

    @cached_property
    def module(self) -> nn.Module:
        """The network, in float32."""
        with seeded(), blaming(self.file):  # building draws random numbers, which must not be the caller's
            module, _ = front_and_back(self.architecture)
            expect(state_layout(self.state), state_layout(halved(module.state_dict())))
        module.load_state_dict(self.state)
        return module.eval().requires_grad_(False)

    def check(self) -> None:
        """Refuse a stem whose weights or width are not its architecture's."""
        blank = np.zeros((1, *self.architecture.preprocessing.shape), np.uint8)
        with blaming(self.file):
            try:
                shape = tuple(apply(nn.Sequential(self.module, *self._back), blank).shape)
            except (RuntimeError, AssertionError) as error:
                raise Mismatch(f"its backbone does not run: {error}") from error
            if shape != (1, self.backbone_width):
                raise Mismatch(f"its backbone gives {shape[1:]} numbers, not {self.backbone_width}")

    def encode(self, pixels: np.ndarray) -> np.ndarray:
        """The features of uint8 images, (n, channels, size, size)."""
        if self.architecture.cut == "input":
            return pixels
        module = self.module  # built outside the block, which would slow that down
        with FastLinearLayers():
            return apply(module, pixels).numpy()

    def changed(self, changes: State) -> "Stem":
        """This backbone with `changes` added to the weights that they name, and no dense layers after it."""
        state = self.state | halved({name: change + self.state[name] for name, change in changes.items()})
        architecture = self.architecture.model_copy(update={"hidden": ()})
        return replace(self, architecture=architecture, state=state, specialised=True)

    @cached_property
    def _back(self) -> list[nn.Module]:
        if self.architecture.cut == "output":
            return [nn.Identity()]
        with seeded():
            return [layer.eval() for layer in front_and_back(self.architecture)[1]]

    def _trunk_of(self, back: list[nn.Module]) -> nn.Sequential:
        with torch.device("meta"):  # no memory yet: a header can claim any width
            return nn.Sequential(*back, *dense_layers(self.backbone_width, self.architecture.hidden)).eval()

    @cached_property
    def trunk_layout(self) -> Layout:
        """The tensors of a trunk that follows this stem."""
        return state_layout(self._trunk_of(self._back).state_dict())

    def trunk(self, state: State) -> nn.Sequential:
        """A trunk with a copy of these weights."""
        trunk = self._trunk_of(copy.deepcopy(self._back))
        trunk.load_state_dict({name: value.clone() for name, value in state.items()}, assign=True)
        return trunk

    def __reduce__(self) -> tuple[Any, ...]:
        """Cluster workers build the cached modules again instead of receiving them."""
        return type(self), (self.architecture, self.state, self.backbone_width, self.specialised, self.file)

    def arrays(self) -> Arrays:
        """Its tensors, as they stand in a file."""
        return prefixed("stem", to_arrays(self.state))

    def facts(self) -> StemFacts:
        """Its part of a header."""
        return StemFacts(
            architecture=self.architecture,
            preprocessing=self.architecture.preprocessing,
            backbone_width=self.backbone_width,
            specialised=self.specialised,
        )

    @classmethod
    def take(cls, facts: StemFacts, arrays: Arrays, file: Path) -> Self:
        """Take the stem's tensors out of a file's arrays."""
        state = to_state({name: arrays.pop(f"stem/{name}") for name in under("stem", arrays)})
        return cls(facts.architecture, state, facts.backbone_width, facts.specialised, file)
