"""A whole classifier in one file: an expert, a merged model or an adapted one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from dua.base import files
from dua.base.errors import DuaError
from dua.networks.classifier.heads import Head
from dua.networks.classifier.runtime import State, apply, snapshot, to_arrays, to_state
from dua.networks.classifier.stem import Stem

Tasks = dict[str, tuple[str, ...]]


class Calibration(NamedTuple):
    """How the model sees the server's data. Adaptation measures a user's images against it."""

    scale: Tensor  # turns the head's outputs into log-probabilities
    centroids: Tensor  # each class's mean trunk output
    confidence: Tensor
    likeness: Tensor


class Correction(NamedTuple):
    """What adaptation adds to the scores, as a linear function of the trunk's outputs."""

    weight: Tensor
    bias: Tensor


def likeness(hidden: Tensor, centroids: Tensor) -> Tensor:
    """The median cosine between an image and the class centroid nearest to it."""
    middle = centroids.mean(0)
    unit = nn.functional.normalize
    return (unit(hidden - middle) @ unit(centroids - middle).T).amax(1).median()


@dataclass(frozen=True)
class Model:
    stem: Stem
    trunk: nn.Sequential
    head: Head
    classes: tuple[str, ...]
    tasks: Tasks  # those learned so far, in order
    calibration: Calibration | None = None
    correction: Correction | None = None
    origin: dict[str, str] = field(default_factory=dict)  # fingerprints of the release and the upload

    def hidden(self, features: Tensor | np.ndarray) -> Tensor:
        return apply(self.trunk, features)

    @torch.no_grad()
    def scores(self, hidden: Tensor) -> Tensor:
        scores = self.head(hidden)
        if self.calibration:
            scores = scores * self.calibration.scale
        if self.correction:
            scores = scores + nn.functional.linear(hidden, *self.correction)
        return scores

    def arrays(self) -> files.Arrays:
        """Everything but the stem, which many models share."""
        parts: dict[str, State] = {"trunk": snapshot(self.trunk), "head": snapshot(self.head)}
        for name, part in (("calibration", self.calibration), ("correction", self.correction)):
            parts[name] = part._asdict() if part else {}
        return {k: v for name, state in parts.items() for k, v in files.prefixed(name, to_arrays(state)).items()}

    def header(self) -> files.Row:
        return {"classes": self.classes, "tasks": self.tasks, "head_config": self.head.config, "origin": self.origin}

    @classmethod
    def from_file(cls, stem: Stem, arrays: files.Arrays, header: files.Row) -> Self:
        trunk, head, calibration, correction = (
            to_state(files.under(name, arrays)) for name in ("trunk", "head", "calibration", "correction")
        )
        return cls(
            stem,
            stem.trunk(trunk),
            Head.from_state(header["head_config"], head),
            tuple(header["classes"]),
            {name: tuple(classes) for name, classes in header["tasks"].items()},
            Calibration(**calibration) if calibration else None,
            Correction(**correction) if correction else None,
            header["origin"],
        )

    def save(self, path: Path | str) -> None:
        save_model(Path(path), self.stem, self.arrays(), self.header())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        arrays, header = files.load(Path(path), "model")
        try:
            return cls.from_file(Stem.from_file(arrays, header), arrays, header)
        except (KeyError, TypeError, RuntimeError) as error:
            raise DuaError(f"{path} lacks parts of a model; copy it again") from error


def save_model(path: Path, stem: Stem, arrays: files.Arrays, header: files.Row) -> None:
    files.save(path, "model", stem.arrays() | arrays, **stem.header(), **header)


def save_heads(path: Path, heads: Mapping[int, Head]) -> None:
    states = [files.prefixed(str(config), to_arrays(snapshot(head))) for config, head in heads.items()]
    files.save(path, "heads", {k: v for state in states for k, v in state.items()}, configs=list(heads))


def load_heads(path: Path) -> dict[int, Head]:
    arrays, header = files.load(path, "heads")
    return {c: Head.from_state(c, to_state(files.under(str(c), arrays))) for c in header["configs"]}
