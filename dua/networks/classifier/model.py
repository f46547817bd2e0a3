"""A whole classifier in one file: an expert, a merged model or an adapted one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from dua.base import tensorfile
from dua.base.tensorfile import Arrays, blaming, expect, floats, layout_of, prefixed, under
from dua.base.writing import destination
from dua.networks.classifier.heads import Head
from dua.networks.classifier.runtime import State, apply, snapshot, to_arrays, to_state
from dua.networks.classifier.stem import Stem
from dua.protocol.model_file import Knowledge, ModelHeader, Tasks
from dua.protocol.personal import Personal

MODEL_NAME = "model.safetensors"


class Calibration(NamedTuple):
    """How the model sees the server's data. A user's pictures are measured against it."""

    scale: Tensor  # turns the head's outputs into log-probabilities
    centroids: Tensor  # each class's mean trunk output
    confidence: Tensor
    likeness: Tensor  # the median of `likeness` over the server's data


class Landmarks(NamedTuple):
    """What a device needs to learn its user, and to notice pictures of no class. Models of format 1 have none."""

    means: Tensor  # each class's mean point; see `Model.points`
    frequencies: Tensor  # how common the head takes each class to be
    clutter_weight: Tensor  # one row, or none: the log-odds that the trunk's outputs are those of clutter
    clutter_bias: Tensor


class Correction(NamedTuple):
    """What a model that was adapted in format 1 adds to its scores, as a linear function of the trunk's outputs."""

    weight: Tensor
    bias: Tensor


def likeness(hidden: Tensor, centroids: Tensor) -> Tensor:
    """The cosine between each image and the class centroid nearest to it."""
    middle = centroids.mean(0)
    unit = nn.functional.normalize
    return (unit(hidden - middle) @ unit(centroids - middle).T).amax(1)


@dataclass(frozen=True)
class Model:
    """Stem, trunk and head, and the names of the head's outputs."""

    stem: Stem
    trunk: nn.Sequential
    head: Head
    classes: tuple[str, ...]
    tasks: Tasks  # those learned so far, in order
    calibration: Calibration | None = None
    correction: Correction | None = None
    origin: dict[str, str] = field(default_factory=dict)  # fingerprints of the release and the request
    landmarks: Landmarks | None = None
    personal: Personal | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """The head's classes, and then those that were taught on the device."""
        return self.classes + (self.personal.facts.new_classes if self.personal else ())

    def points(self, features: Tensor, hidden: Tensor) -> Tensor:
        """What pictures are compared by: the stem's features if it ends in a vector, else the trunk's outputs."""
        return features if self.landmarks and self.stem.architecture.cut == "output" else hidden

    def hidden(self, features: Tensor | np.ndarray) -> Tensor:
        """The trunk's outputs for the stem's features."""
        return apply(self.trunk, features)

    @torch.no_grad()
    def scores(self, hidden: Tensor) -> Tensor:
        """The server's score for each class. `dua.device.observing` adds what the device has learned."""
        scores = self.head(hidden)
        if self.calibration:
            scores = scores * self.calibration.scale
        if self.correction:
            scores = scores + nn.functional.linear(hidden, *self.correction)
        return scores

    def arrays(self) -> Arrays:
        """Every tensor but the stem's, which many models share."""
        parts: dict[str, State] = {"trunk": snapshot(self.trunk), "head": snapshot(self.head)}
        optional = {"calibration": self.calibration, "correction": self.correction, "landmarks": self.landmarks}
        parts |= {name: part._asdict() for name, part in optional.items() if part}
        arrays = {k: v for name, state in parts.items() for k, v in prefixed(name, to_arrays(state)).items()}
        return arrays | (self.personal.arrays() if self.personal else {})

    def knowledge(self) -> Knowledge:
        """The part of a header that describes `arrays`."""
        facts = {"classes": self.classes, "tasks": self.tasks, "head_config": self.head.config, "origin": self.origin}
        return Knowledge.model_validate(facts | {"personal": self.personal and self.personal.facts})

    @classmethod
    def from_file(cls, stem: Stem, knowledge: Knowledge, arrays: Arrays) -> Self:
        """The inverse of `knowledge` and `arrays`. Raises `Mismatch` if a tensor is not as the header says."""
        trunk, head, calibration, correction, landmarks = (
            to_state(under(name, arrays)) for name in ("trunk", "head", "calibration", "correction", "landmarks")
        )
        classes, width, rows = len(knowledge.classes), stem.trunk_width, sum(map(len, knowledge.tasks.values()))
        layout = prefixed("trunk", stem.trunk_layout)
        layout |= prefixed("head", Head.layout(knowledge.head_config, width, rows, classes))
        if calibration or landmarks or knowledge.personal:
            layout |= prefixed("calibration", floats(scale=(), centroids=(classes, width), confidence=(), likeness=()))
        if correction:
            layout |= prefixed("correction", floats(weight=(classes, width), bias=(classes,)))
        point = stem.backbone_width if landmarks and stem.architecture.cut == "output" else width
        if landmarks:
            judges = int(landmarks.get("clutter_bias", torch.empty(0)).numel() > 0)
            layout |= prefixed("landmarks", floats(means=(classes, point), frequencies=(classes,)))
            layout |= prefixed("landmarks", floats(clutter_weight=(judges, width), clutter_bias=(judges,)))
        if knowledge.personal:
            layout |= Personal.layout(knowledge.personal, arrays, classes, point)
        expect(layout_of(arrays), layout)
        return cls(
            stem,
            stem.trunk(trunk),
            Head.from_state(knowledge.head_config, head),
            knowledge.classes,
            knowledge.tasks,
            Calibration(**calibration) if calibration else None,
            Correction(**correction) if correction else None,
            knowledge.origin,
            Landmarks(**landmarks) if landmarks else None,
            Personal.from_file(knowledge.personal, arrays, knowledge.classes) if knowledge.personal else None,
        )

    def save(self, path: Path | str) -> None:
        """Write it to a file, or into a folder."""
        save_model(destination(path, MODEL_NAME), self.stem, self.knowledge(), self.arrays())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a model's file, refusing it if it is damaged."""
        header, arrays = tensorfile.load(Path(path), ModelHeader)
        with blaming(Path(path)):
            return cls.from_file(Stem.take(header, arrays, Path(path)), header, arrays)


def save_model(path: Path, stem: Stem, knowledge: Knowledge, arrays: Arrays) -> None:
    """Write a model from its parts."""
    tensorfile.save(path, ModelHeader(**dict(knowledge), **dict(stem.facts())), stem.arrays() | arrays)
