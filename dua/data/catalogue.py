"""A data set before it is split: its sources of labelled images, and where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dua.base.examples import Examples
from dua.base.seeds import derive

DIGITS = tuple("0123456789")


@dataclass(frozen=True)
class Source:
    """Inputs are raw pixels, (n, height, width, channels), or the paths of files."""

    train: Examples
    test: Examples
    extra: Examples | None = None  # in neither list; users' favourites come from here


@dataclass(frozen=True)
class Catalogue:
    title: str
    sources: dict[str, Source]
    unseen: dict[str, Examples] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    optional_classes: Sequence[str] = ()  # tasks may name these although the data lacks them


def digit_examples(name: str, images: np.ndarray, labels: np.ndarray, writers: np.ndarray | None = None) -> Examples:
    ids = (derive(name) >> 32 << 32) + np.arange(len(labels))
    writers = np.full(len(labels), -1) if writers is None else writers
    images = images[..., None] if images.ndim == 3 else images
    return Examples(images, labels.astype(np.int64), ids, writers.astype(np.int64), DIGITS)
