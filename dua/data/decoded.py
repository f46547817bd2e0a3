"""Files that are decoded once, kept on disk, and known by their content."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dua.base.diskrows import DiskRows
from dua.base.errors import Notes, listing, note
from dua.base.examples import Examples
from dua.data.similarity import COPIED, NONE, first_alike, sketch
from dua.images.reading import read_each
from dua.protocol.architecture import Preprocessing


@dataclass
class Decoded:
    """Decode the tasks' files first, so that no other part gets a photograph that a task has."""

    store: Path
    preprocessing: Preprocessing
    notes: Notes
    _rows: dict[Path, tuple[int, int] | None] = field(default_factory=dict)  # row in the store, and content
    _count: int = 0
    _sketches: dict[int, np.ndarray] = field(default_factory=dict)  # by content
    _files: dict[int, Path] = field(default_factory=dict)
    _in_tasks: dict[int, tuple[Path, str]] = field(default_factory=dict)  # file and class
    _trained_on: defaultdict[str, dict[int, None]] = field(default_factory=lambda: defaultdict(dict))  # by class

    def pixels(self, files: Examples, for_task: bool = False) -> Examples:
        """Without broken files, and without exact copies of an image here or in a task. Ids then stand for content."""
        paths = files.inputs.tolist()
        self._decode([path for path in paths if path not in self._rows])
        seen, kept = self._in_tasks if for_task else dict(self._in_tasks), []
        for index, path in enumerate(paths):
            if (found := self._rows[path]) is None:
                continue
            name, content = files.classes[files.labels[index]], found[1]
            if content in seen and not (for_task and seen[content][0] == path):  # tasks may share a class
                first, first_name = seen[content]
                why = "a copy could reach both training and test data" if name == first_name else "it is in two classes"
                note(self.notes, f"skipped {path}: the same photograph as {first}, and {why}")
                continue
            seen[content] = path, name
            kept.append((index, *found))
        positions, rows, ids = np.array(kept, np.int64).reshape(-1, 3).T
        return replace(files[positions], inputs=DiskRows.of(self.store, rows, self.preprocessing.shape)[:], ids=ids)

    def _decode(self, paths: list[Path]) -> None:
        self._rows |= dict.fromkeys(paths)
        with self.store.open("ab") as file:
            for path, pixels in read_each(paths, self.preprocessing, self.notes):
                content = int.from_bytes(hashlib.sha256(raw := pixels.tobytes()).digest()[:8]) >> 1
                file.write(raw)
                self._rows[path], self._count = (self._count, content), self._count + 1
                self._sketches[content] = sketch(pixels)
                self._files.setdefault(content, path)

    def grouped(self, images: Examples) -> Examples:
        """With near-duplicates of one class in one group, which no split divides."""
        groups = images.groups.copy()
        for label in np.unique(images.labels):
            (members,) = np.nonzero(images.labels == label)
            for copy, first in enumerate(first_alike(self._stacked(images.ids[members].tolist()), COPIED)):
                if first != NONE:
                    own = groups[members[first]]
                    groups[members[[first, copy]]] = own if own >= 0 else images.ids[members[first]]
        return replace(images, groups=groups)

    def train_on(self, images: Examples) -> None:
        """Remember images that a task has."""
        for label, content in zip(images.labels, images.ids.tolist(), strict=True):
            self._trained_on[images.classes[label]][content] = None

    def without_copies(self, name: str, images: Examples, likeness: float = COPIED) -> Examples:
        """Without near-duplicates of each other, or of what a task has in their class."""
        is_copy = np.zeros(len(images), bool)
        for label in np.unique(images.labels):
            members = images.labels == label
            own = images.ids[members].tolist()
            trained = list(self._trained_on[images.classes[label]].keys() - own)  # tasks may share a class
            is_copy[members] = first_alike(self._stacked([*trained, *own]), likeness, len(trained)) != NONE
        if is_copy.any():
            files = listing((self._files[content] for content in images.ids[is_copy].tolist()), 3)
            note(self.notes, f"{name}: left out {is_copy.sum()} near-duplicates, which would flatter scores: {files}")
        return images[~is_copy]

    def _stacked(self, ids: list[int]) -> np.ndarray:
        return np.stack([self._sketches[content] for content in ids])
