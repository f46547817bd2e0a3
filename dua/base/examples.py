"""Labelled images, or their features, as one array."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dua.base import tensorfile
from dua.base.diskrows import DiskRows, concatenated

_COLUMNS = ("inputs", "labels", "ids", "groups")


@dataclass(frozen=True)
class Examples:
    """One row for each image."""

    inputs: Any  # an array or, for many pictures, DiskRows
    labels: np.ndarray  # positions in `classes`
    ids: np.ndarray  # one number per original image; distorted copies share it
    groups: np.ndarray  # images of one writer, or frames of one video, share a number; -1 where unknown
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> Examples:
        return replace(self, **{name: getattr(self, name)[index] for name in _COLUMNS})

    def with_inputs(self, inputs: np.ndarray) -> Examples:
        """The same images in another form, such as features."""
        return replace(self, inputs=inputs)

    def among(self, classes: Sequence[str]) -> Examples:
        """The examples of these classes, labelled by position in that list."""
        position = {name: index for index, name in enumerate(classes)}
        labels = np.array([position.get(name, -1) for name in self.classes], np.int64)[self.labels]
        relabelled = replace(self, labels=labels, classes=tuple(classes))
        return relabelled if (labels >= 0).all() else relabelled[labels >= 0]

    def sample(self, most: int, rng: np.random.Generator) -> Examples:
        """At most this many, at random."""
        return self[rng.permutation(len(self))[:most]]

    def keys(self, seed: int) -> np.ndarray:
        """A random number for each image that depends on no other image, and that a group shares (SplitMix64)."""
        keys = np.where(self.groups >= 0, self.groups, self.ids).astype(np.uint64) + np.uint64(seed)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
        return keys

    def held_back(self, share: float, seed: int) -> np.ndarray:
        """A mask of about this share of each class: at least one group, never all, and no group divided."""
        keys, held = self.keys(seed), np.zeros(len(self), bool)
        for label in np.unique(self.labels):
            members = self.labels == label
            groups = np.unique(keys[members])
            held[members] = np.isin(keys[members], groups[: min(max(1, round(share * len(groups))), len(groups) - 1)])
        return held


# A task has the parts `train` and `validation`; a user or set has `pile` and `score`.
Parts = dict[str, Examples]


class PartsHeader(tensorfile.Header):
    """The header of a file of examples."""

    KIND = "examples"
    classes: dict[str, tuple[str, ...]]
    beside: dict[str, tuple[int, ...]] = {}  # the parts whose pictures are in a file of their own, with their shape


def join(parts: Sequence[Examples]) -> Examples:
    """All of these, over all their classes."""
    classes = tuple(dict.fromkeys(name for part in parts for name in part.classes))
    parts = [part.among(classes) for part in parts]
    columns = {name: concatenated([getattr(part, name) for part in parts]) for name in _COLUMNS}
    return Examples(**columns, classes=classes)


def union(parts: Iterable[Examples]) -> Examples:
    """Like `join`, but an image that an earlier part holds is not taken again."""
    fresh, seen = [], np.empty(0, np.int64)
    for part in parts:
        repeated = np.isin(part.ids, seen)
        fresh.append(part[~repeated] if repeated.any() else part)
        seen = np.concatenate([seen, part.ids])
    return join(fresh)


def pooled(tasks: Sequence[Parts]) -> Parts:
    """The union of each part over these tasks."""
    return {part: union(task[part] for task in tasks) for part in tasks[0]}


def save_parts(path: Path, parts: Mapping[str, Examples]) -> None:
    """Write the parts of one task, user or set. Ids stand for the content of pictures that lie beside the file."""
    arrays = {f"{name}/{column}": getattr(part, column) for name, part in parts.items() for column in _COLUMNS}
    beside = {name: part.inputs.shape for name, part in parts.items() if isinstance(part.inputs, DiskRows)}
    for name in beside:
        arrays.pop(f"{name}/inputs").save(path.with_suffix(f".{name}.pixels"))
    tensorfile.save(path, PartsHeader(classes={n: part.classes for n, part in parts.items()}, beside=beside), arrays)


def load_parts(path: Path) -> Parts:
    """Read what `save_parts` wrote."""
    header, arrays = tensorfile.load(path, PartsHeader)
    columns: dict[str, Any] = arrays
    for name, (count, *shape) in header.beside.items():
        columns[f"{name}/inputs"] = DiskRows.of(path.with_suffix(f".{name}.pixels"), np.arange(count), shape)
    return {
        name: Examples(**tensorfile.under(name, columns), classes=classes) for name, classes in header.classes.items()
    }
