"""A device's pictures, with or without labels, as a stem's features."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dua.base.errors import DuaError
from dua.images.labels import class_named, read_labels
from dua.images.sources import Images, Place, each_source, read_batches
from dua.inference.stem import Stem


class Pile(NamedTuple):
    """Distinct pictures."""

    places: list[Place]
    features: np.ndarray


def encode_files(stem: Stem, images: Images) -> Iterator[tuple[list[Place], np.ndarray]]:
    """The readable pictures and their features, a batch at a time."""
    for places, pixels in read_batches(images, stem.architecture.preprocessing):
        yield places, stem.encode(pixels)


def read_pile(stem: Stem, images: Images, alone: bool = False) -> Pile:
    """Copies of one photograph count once: the guarantee is for each image, and a copy would get round it.

    If `alone`, no picture's features depend on the others in its batch, not even by rounding.
    """
    distinct: dict[bytes, tuple[Place, np.ndarray]] = {}
    for places, pixels in read_batches(images, stem.architecture.preprocessing):
        features = [stem.encode(image[None].copy())[0] for image in pixels] if alone else stem.encode(pixels)
        for place, image, row in zip(places, pixels, features, strict=True):
            distinct.setdefault(hashlib.sha256(image.tobytes()).digest(), (place, row))
    return Pile([place for place, _ in distinct.values()], np.stack([row for _, row in distinct.values()]))


def labelled_batches(
    stem: Stem, labelled: Images, labels: Iterable[object] | None, classes: Sequence[str]
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Labels and pixels. Without `labels`, `labelled` names folders of classes or CSV files; with them, pictures."""
    sources = list(each_source(labelled))
    paths = [Path(source) if isinstance(source, Path | str) else None for source in sources]
    label_of: dict[Place, str]
    if labels is None:
        if not all(paths):
            raise DuaError("pictures in memory need `labels`, one for each")
        label_of = {file: label for path in filter(None, paths) for file, label in read_labels(path).items()}
        sources = [file for file in label_of if isinstance(file, Path)]
    else:
        given = [labels] if isinstance(labels, str) else list(map(str, labels))
        if len(given) != len(sources) or not all(given) or any(path and path.is_dir() for path in paths):
            raise DuaError(f"give one label for each picture, and no folder; here are {len(given)} for {len(sources)}")
        label_of = {path or index: label for index, (path, label) in enumerate(zip(paths, given, strict=True))}
    names, meant = list(classes), dict[str, str]()
    for label in dict.fromkeys(label_of.values()):
        meant[label] = class_named(label, names)
        names += [] if meant[label] in names else [label]
    for places, pixels in read_batches(sources, stem.architecture.preprocessing):
        yield [meant[label_of[place]] for place in places], pixels
