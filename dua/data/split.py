"""Split a catalogue into the server's tasks and the users' images, as pixels ready for the stem."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dua.base.errors import DuaError, listing, note
from dua.base.examples import Examples, join
from dua.base.seeds import derive, rng
from dua.base.settings import Preprocessing, Profile, Splitting, Task
from dua.data.catalogue import Catalogue
from dua.data.sets.scenes import LEAST_IMAGES
from dua.data.similarity import NearDuplicates
from dua.data.users import pile_and_score, user_images
from dua.images.digits import prepare_digits
from dua.images.reading import read_each

Parts = dict[str, Examples]


def present_tasks(catalogue: Catalogue, tasks: Sequence[Task]) -> dict[str, tuple[str, ...]]:
    """Each task's classes, less those that this data may lack."""
    held = {name for source in catalogue.sources.values() for name in source.train.classes}
    present = {}
    for task in tasks:
        present[task.name] = tuple(name for name in task.classes if name in held)
        lacking = [name for name in task.classes if name not in held]
        if not present[task.name] or set(lacking) - set(catalogue.optional_classes):
            raise DuaError(
                f"task {task.name} names {listing(map(repr, lacking))}, which the data lacks; it has "
                f"{listing(sorted(held))}. End a name that looks like a number with a slash, as in 007/"
            )
    return present


@dataclass
class Splitter:
    """Ask for the tasks first, so that no user or set gets a photograph that a task has."""

    catalogue: Catalogue
    tasks: dict[str, tuple[str, ...]]
    classes: tuple[str, ...]  # of these tasks and of an earlier release
    preprocessing: Preprocessing
    settings: Splitting
    seed: int
    _in_tasks: dict[int, tuple[Path, str]] = field(default_factory=dict)  # by content: file and class
    _trained_on: NearDuplicates = field(default_factory=NearDuplicates)
    _decoded: dict[Path, np.ndarray | None] = field(default_factory=dict)

    def task(self, name: str) -> Parts:
        chosen = []
        for source in self.catalogue.sources.values():
            own = source.train.among(self.tasks[name])
            chosen.append(
                self._pixels(own[np.argsort(self._keys("order", own))[: self.settings.per_task]], for_task=True)
            )
        examples = join(chosen)
        # Keys belong to images, so that an image validates in every task that has its class, or in none.
        keys, validates = self._keys("validation", examples), np.zeros(len(examples), bool)
        for label, class_name in enumerate(examples.classes):
            members = np.flatnonzero(examples.labels == label)
            if len(members) < LEAST_IMAGES - 1:
                raise DuaError(
                    f"class {class_name!r} is too small to split: it needs {LEAST_IMAGES} readable, different images; "
                    f"add some, or take it out of task {name}"
                )
            held = max(1, round(self.settings.validation * len(members)))
            validates[members[np.argsort(keys[members])[:held]]] = True
        for pixels in examples.inputs if self.preprocessing.style == "photos" else ():
            self._trained_on.add(pixels)
        self._decoded.clear()  # no user holds these
        return {"train": examples[~validates], "validation": examples[validates]}

    def user(self, name: str, profile: Profile) -> Parts:
        sources = self.catalogue.sources
        source = sources[profile.source or next(iter(sources))]
        extra = source.extra.among(self.classes) if source.extra else None
        images = user_images(
            name, profile, source.test.among(self.classes), extra, list(self.tasks.values()), self.seed
        )
        parts = self.divide(name, images)
        if profile.corruption:
            from dua.data.corruptions import corrupt  # SciPy's filters are slow to import

            random = rng(self.seed, "corruption", name)
            parts = {
                key: part.with_inputs(corrupt(part.inputs, profile.corruption, random)) for key, part in parts.items()
            }
        return parts

    def held_out(self) -> Parts:
        test = join([self._pixels(source.test.among(self.classes)) for source in self.catalogue.sources.values()])
        return {"pile": test[:0], "score": test}

    def divide(self, name: str, images: Examples, from_web: bool = False) -> Parts:
        """Users who hold the same images score on the same half."""
        readable = self._pixels(images.among(self.classes))
        if from_web:  # the training images came from the web too, perhaps at another size
            copies = np.array([pixels in self._trained_on for pixels in readable.inputs], bool)
            if copies.any():
                note(self.catalogue.notes, f"{name}: left out {copies.sum()} near-duplicates of training images")
            readable = readable[~copies]
        if len(readable) < 2:
            raise DuaError(
                f"{name} holds fewer than 2 readable images of the tasks' classes; give it more, or remove it"
            )
        return pile_and_score(readable, rng(self.seed, "halves"))

    def _keys(self, purpose: str, examples: Examples) -> np.ndarray:
        """A random number for each id: SplitMix64's mixing function."""
        keys = examples.ids.astype(np.uint64) + np.uint64(derive(self.seed, purpose))
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
        return keys

    def _pixels(self, examples: Examples, for_task: bool = False) -> Examples:
        """Without broken files, and without copies of an image here or in a task."""
        if examples.inputs.dtype != object:
            return examples.with_inputs(prepare_digits(examples.inputs, self.preprocessing))
        paths, notes = examples.inputs.tolist(), self.catalogue.notes
        fresh = [path for path in paths if path not in self._decoded]
        self._decoded |= dict.fromkeys(fresh) | dict(read_each(fresh, self.preprocessing, notes))
        seen, kept, ids, images = self._in_tasks if for_task else dict(self._in_tasks), [], [], []
        for index, path in enumerate(paths):
            if (pixels := self._decoded[path]) is None:
                continue
            name, content = examples.classes[examples.labels[index]], _content_id(pixels)
            if content in seen and not (for_task and seen[content][0] == path):  # tasks may share a class
                first, first_name = seen[content]
                why = "a copy could reach both training and test data" if name == first_name else "it is in two classes"
                note(notes, f"skipped {path}: the same photograph as {first}, and {why}")
                continue
            seen[content] = path, name
            kept.append(index)
            ids.append(content)  # names can repeat
            images.append(pixels)
        inputs = np.array(images, np.uint8).reshape(-1, *self.preprocessing.shape)
        return replace(examples[np.array(kept, int)], inputs=inputs, ids=np.array(ids, np.int64))


def _content_id(pixels: np.ndarray) -> int:
    return int.from_bytes(hashlib.sha256(pixels.tobytes()).digest()[:8]) >> 1
