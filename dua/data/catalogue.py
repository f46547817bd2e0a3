"""A data set before it is split: its sources of labelled images, and where they came from."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dua.base.errors import Notes
from dua.base.examples import Examples
from dua.base.seeds import derive
from dua.base.settings import Kind
from dua.data.users import Profile

DIGITS = tuple("0123456789")
LEAST_IMAGES = 5  # per class: three to train, one to validate, one to test
_TEST_SHARE = 0.2
Files = Mapping[str, Sequence[Path]]  # by class


@dataclass(frozen=True)
class Source:
    """Inputs are raw pixels, (n, height, width, channels), or the paths of files."""

    train: Examples
    test: Examples
    extra: Examples | None = None  # in neither list; users' favourites come from here
    pile: Examples | None = None  # users' unlabeled images, where the test images are too alike to be halved
    validation: Examples | None = None  # where it is given, and so not drawn from `train`


@dataclass(frozen=True)
class Catalogue:
    """What a data set's reader returns."""

    title: str
    sources: dict[str, Source]
    unseen: dict[str, Examples] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    optional_classes: Sequence[str] = ()  # tasks may name these although the data lacks them
    pooled: bool = False  # whether a user who names no source holds all of them, or only the first
    may_hold_copies: bool = False  # a published split is left as it is


class Reading(NamedTuple):
    """What a data set's reader is given."""

    root: Path
    scratch: Path  # for unpacking; it is deleted afterwards
    seed: int = 0
    unseen: tuple[str, ...] = ()
    downloaded: bool = False
    collections: Mapping[str, Mapping[str, Files]] = {}  # by part, the entries of `folders` that are tasks' sources


@dataclass(frozen=True)
class DataSet:
    """One choice of `data.name`."""

    read: Callable[[Reading], Catalogue]
    sources: tuple[str, ...]
    kind: Kind | None = None  # None: either
    unseen: tuple[str, ...] = ()
    classes: tuple[str, ...] | None = None  # None: not known before reading
    size: int = 126  # of photographs, where `stem.photos.size` leaves it open
    has_root: bool = True
    task_per_source: bool = False  # whether each task must name its source
    download: Callable[[Path, Path, Sequence[str]], None] | None = None  # given the root, a cache and the unseen sets
    profiles: Mapping[str, Profile] = field(default_factory=dict)
    beside: tuple[str, ...] = ()  # the files that it reads beside a root that is a file


class Remote(NamedTuple):
    """A published file."""

    folder: str  # in torchvision's layout
    url: str
    md5: str | None
    members: tuple[str, ...] = ()  # to take out of a zip archive

    @property
    def name(self) -> str:
        """The file's name."""
        return self.url.rsplit("/", 1)[1]


def digit_examples(name: str, images: np.ndarray, labels: np.ndarray) -> Examples:
    """Examples from arrays. Their ids come from the name and their positions."""
    ids = (derive(name) >> 32 << 32) + np.arange(len(labels))
    images = images[..., None] if images.ndim == 3 else images
    return Examples(images, labels.astype(np.int64), ids, np.full(len(labels), -1), DIGITS)


def listed(classes: Files) -> Examples:
    """Ids come from names without extension, so that editing or converting a photograph keeps it in its part."""
    entries = [(label, name, path) for label, (name, paths) in enumerate(classes.items()) for path in paths]
    ids = [derive(name, unicodedata.normalize("NFC", path.stem)) for _, name, path in entries]
    return Examples(
        np.array([path for *_, path in entries], object),
        np.array([label for label, *_ in entries], np.int64),
        np.array(ids, np.int64),
        np.full(len(entries), -1),
        tuple(classes),
    )


def with_test_part(classes: Files, seed: int) -> Source:
    """Files that come without a split: a fifth of each class is held back."""
    train, test = {}, {}
    for name, paths in classes.items():
        own = listed({name: paths})
        shuffled = own.inputs[np.argsort([derive(seed, "test", i) for i in own.ids], kind="stable")].tolist()
        held = max(1, round(_TEST_SHARE * len(paths)))
        train[name], test[name] = shuffled[held:], shuffled[:held]
    return Source(listed(train), listed(test))
