"""Labelled images, or their features, as one array."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dua.base import files

_COLUMNS = ("inputs", "labels", "ids", "writers")


@dataclass(frozen=True)
class Examples:
    inputs: np.ndarray
    labels: np.ndarray  # positions in `classes`
    ids: np.ndarray  # one number per original image; distorted copies share it
    writers: np.ndarray  # -1 where unknown
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> "Examples":
        return replace(self, **{name: getattr(self, name)[index] for name in _COLUMNS})

    def with_inputs(self, inputs: np.ndarray) -> "Examples":
        return replace(self, inputs=inputs)

    def among(self, classes: Sequence[str]) -> "Examples":
        """The examples of these classes, labelled by position in that list."""
        position = {name: index for index, name in enumerate(classes)}
        labels = np.array([position.get(name, -1) for name in self.classes], np.int64)[self.labels]
        relabelled = replace(self, labels=labels, classes=tuple(classes))
        return relabelled if (labels >= 0).all() else relabelled[labels >= 0]

    def sample(self, most: int, rng: np.random.Generator) -> "Examples":
        return self[rng.permutation(len(self))[:most]]


def join(parts: Sequence[Examples]) -> Examples:
    classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
    parts = [part.among(classes) for part in parts]
    columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _COLUMNS}
    return Examples(**columns, classes=classes)


def union(parts: Iterable[Examples]) -> Examples:
    """Like `join`, but an image that an earlier part holds is not taken again."""
    fresh, seen = [], np.empty(0, np.int64)
    for part in parts:
        repeated = np.isin(part.ids, seen)
        fresh.append(part[~repeated] if repeated.any() else part)
        seen = np.concatenate([seen, part.ids])
    return join(fresh)


def save_parts(path: Path, parts: Mapping[str, Examples]) -> None:
    """A task has the parts `train` and `validation`; a user or set has `pile` and `score`."""
    arrays = {f"{name}/{column}": getattr(part, column) for name, part in parts.items() for column in _COLUMNS}
    files.save(path, "examples", arrays, classes={name: part.classes for name, part in parts.items()})


def load_parts(path: Path) -> dict[str, Examples]:
    arrays, header = files.load(path, "examples")
    return {
        name: Examples(**files.under(name, arrays), classes=tuple(classes))
        for name, classes in header["classes"].items()
    }
