"""Split a catalogue into the server's tasks and the users' images, as pixels ready for the stem."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from dua.base.errors import DuaError, listing, note
from dua.base.examples import Examples, Parts, join
from dua.base.seeds import derive, rng
from dua.base.settings import Count, Settings, Share
from dua.data.catalogue import LEAST_IMAGES, Catalogue, Source, listed
from dua.data.listing import Listing
from dua.data.similarity import NearDuplicates
from dua.data.tasks import Task
from dua.data.users import Profile, pile_and_score, user_images
from dua.images.reading import prepare, read_each
from dua.protocol.architecture import Preprocessing


class Splitting(Settings):
    """The most images that a task takes from each source, and the share of them that validates."""

    per_task: Count | None
    validation: Annotated[Share, Field(gt=0, le=0.5)]


def _sources_of(task: Task, catalogue: Catalogue) -> list[Source]:
    return [catalogue.sources[task.source]] if task.source else list(catalogue.sources.values())


def present_tasks(catalogue: Catalogue, tasks: Sequence[Task]) -> dict[str, Task]:
    """The tasks by name, each with the classes that it has in this data."""
    present = {}
    for task in tasks:
        held = dict.fromkeys(name for source in _sources_of(task, catalogue) for name in source.train.classes)
        classes = tuple(name for name in task.classes or held if name in held)
        lacking = [name for name in task.classes if name not in held]
        if not classes or set(lacking) - set(catalogue.optional_classes):
            raise DuaError(
                f"task {task.name} names {listing(map(repr, lacking))}, which the data lacks; it has "
                f"{listing(sorted(held))}. End a name that looks like a number with a slash, as in 007/"
            )
        present[task.name] = task.model_copy(update={"classes": classes})
    return present


@dataclass
class Splitter:
    """Ask for the tasks first, so that no user or set gets a photograph that a task has."""

    catalogue: Catalogue
    tasks: dict[str, Task]
    classes: tuple[str, ...]  # of these tasks and of an earlier release
    preprocessing: Preprocessing
    settings: Splitting
    seed: int
    _in_tasks: dict[int, tuple[Path, str]] = field(default_factory=dict)  # by content: file and class
    _trained_on: NearDuplicates = field(default_factory=NearDuplicates)
    _decoded: dict[Path, np.ndarray | None] = field(default_factory=dict)

    def task(self, name: str) -> Parts:
        """A task's `train` and `validation` images."""
        task = self.tasks[name]
        sources = [self._of_source(source.train.among(task.classes)) for source in _sources_of(task, self.catalogue)]
        parts = {part: join([source[part] for source in sources]) for part in ("train", "validation")}
        train, validation = (np.bincount(part.labels, minlength=len(task.classes)) for part in parts.values())
        for label in np.flatnonzero((train + validation < LEAST_IMAGES - 1) | (train == 0)):
            raise DuaError(
                f"class {task.classes[label]!r} is too small to split: it needs {LEAST_IMAGES} readable, different "
                f"images; add some, or take it out of task {name}"
            )
        for part in parts.values() if self.preprocessing.style == "photos" else ():
            for pixels in part.inputs:
                self._trained_on.add(pixels)
        self._decoded.clear()  # no user holds these
        return parts

    def _of_source(self, images: Examples) -> Parts:
        """Whole classes are divided before a task takes its share, so an image has the same part in every task."""
        are_files, most = images.inputs.dtype == object, self.settings.per_task
        if are_files:  # only decoding tells which are readable and different
            images = self._pixels(images, for_task=True)
        validates = images.held_back(self.settings.validation, derive(self.seed, "validation"))
        validating = most and round(self.settings.validation * most)
        parts = {}
        for name, part, limit in (
            ("train", images[~validates], most and most - (validating or 0)),
            ("validation", images[validates], validating),
        ):
            taken = part[np.argsort(part.keys(derive(self.seed, "order")), kind="stable")[:limit]]
            parts[name] = taken if are_files else self._pixels(taken)
        return parts

    def user(self, name: str, profile: Profile) -> Parts:
        """A simulated user's `pile` and `score` images."""
        sources = list(self.catalogue.sources)
        held = [
            self._held(name, profile, s) for s in profile.sources or (sources if self.catalogue.pooled else sources[:1])
        ]
        parts = {part: join([source[part] for source in held]) for part in ("pile", "score")}
        if profile.pile:
            parts["pile"] = parts["pile"].sample(profile.pile, rng(self.seed, "pile", name))
        if profile.corruption:
            from dua.data.corruptions import corrupt  # SciPy's filters are slow to import

            random = rng(self.seed, "corruption", name)
            parts = {
                key: part.with_inputs(corrupt(part.inputs, profile.corruption, random)) for key, part in parts.items()
            }
        return parts

    def _held(self, name: str, profile: Profile, source_name: str) -> Parts:
        source, tasks = self.catalogue.sources[source_name], [task.classes for task in self.tasks.values()]
        extra = source.extra.among(self.classes) if source.extra else None
        parts = self.divide(name, user_images(name, profile, source.test.among(self.classes), extra, tasks, self.seed))
        if source.pile:
            pile = user_images(name, profile, source.pile.among(self.classes), None, tasks, self.seed)
            parts["pile"] = self._pixels(pile)
        return parts

    def own_folder(self, name: str, folder: Listing) -> Parts:
        """A user or an unseen set from an entry of `folders`."""
        self.catalogue.notes.update(dict.fromkeys(folder.notes))
        if others := [label for label in folder.classes if label not in self.classes]:
            note(self.catalogue.notes, f"{name}: left out classes that no task has: {', '.join(others)}")
        return self.divide(name, listed(folder.files), from_web=folder.web)

    def held_out(self) -> Parts:
        """All test images, to score on."""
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

    def _pixels(self, examples: Examples, for_task: bool = False) -> Examples:
        """Without broken files, and without copies of an image here or in a task."""
        if examples.inputs.dtype != object:
            return examples.with_inputs(prepare(examples.inputs, self.preprocessing))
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
