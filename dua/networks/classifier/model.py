"""A classifier whose trunk and head are PyTorch's, so that they can be trained and merged."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from dua.base.tensorfile import Arrays
from dua.inference import model as stored
from dua.networks.classifier.heads import Head
from dua.networks.classifier.runtime import apply, snapshot, to_arrays, to_state
from dua.networks.classifier.stem import Stem
from dua.protocol.model_file import ModelHeader


@dataclass(frozen=True)
class Model(stored.Model):
    """It has the files of its base class, and serves wherever that does."""

    stem: Stem
    trunk: nn.Sequential
    head: Head

    @classmethod
    def of(cls, model: stored.Model) -> Self:
        """The same classifier, in PyTorch."""
        stem = Stem.take(model.stem.facts(), model.stem.arrays(), model.stem.file)
        return cls.from_file(stem, model.knowledge(), model.arrays(), model.thin)

    def hidden(self, features: Tensor | np.ndarray) -> Tensor:
        """The trunk's outputs for the stem's features."""
        return apply(self.trunk, features)

    def run_trunk(self, features: np.ndarray) -> np.ndarray:
        return self.hidden(features).numpy()

    @torch.no_grad()
    def run_head(self, hidden: np.ndarray) -> np.ndarray:
        return self.head(torch.from_numpy(hidden)).numpy()

    def _network_arrays(self) -> tuple[Arrays, Arrays]:
        return to_arrays(snapshot(self.trunk)), to_arrays(snapshot(self.head))

    @staticmethod
    def _networks(stem: Stem, trunk: Arrays, config: int, head: Arrays) -> tuple[nn.Sequential, Head]:
        return stem.trunk(to_state(trunk)), Head.from_state(config, to_state(head))

    @classmethod
    def _take(cls, header: ModelHeader, arrays: Arrays, path: Path) -> Self:
        return cls.from_file(Stem.take(header, arrays, path), header, arrays, bool(header.backbone))
