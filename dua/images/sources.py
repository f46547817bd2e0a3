"""Pictures as callers give them: files, folders, PIL images and arrays."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from dua.base.errors import DuaError, Notes, listing
from dua.images.reading import BATCH, fitted, read_each
from dua.images.upright import upright
from dua.images.walking import find_files
from dua.protocol.architecture import Preprocessing

type Source = Path | str | Image.Image | np.ndarray
type Images = Source | Iterable[Source]
Place = Path | int  # a picture's file or, if it has none, its position among those given


def each_source(images: Images) -> Iterator[Source]:
    """An array is one picture if it has 2 dimensions, or 3 with at most 4 channels last. Otherwise it is a stack."""
    if isinstance(images, Path | str | Image.Image):
        return iter([images])
    if isinstance(images, np.ndarray) and (images.ndim < 3 or (images.ndim == 3 and images.shape[-1] <= 4)):
        return iter([images])
    return iter(images)


def read_batches(images: Images, spec: Preprocessing) -> Iterator[tuple[list[Place], np.ndarray]]:
    """The readable pictures, a batch at a time."""
    named: list[Path] = []

    def pictures() -> Iterator[tuple[Place, np.ndarray]]:
        for are_files, group in groupby(enumerate(each_source(images)), lambda pair: isinstance(pair[1], Path | str)):
            if are_files:
                paths = [Path(path) for _, path in group]  # type: ignore[arg-type]
                named.extend(paths)
                yield from read_each(find_files(paths), spec, Notes())
            else:
                yield from ((index, fitted(_in_memory(source, index), spec)) for index, source in group)

    stream, readable = pictures(), False
    while batch := list(islice(stream, BATCH)):
        readable = True
        yield [place for place, _ in batch], np.stack([pixels for _, pixels in batch])
    if not readable:
        raise DuaError(f"no readable image in {listing(named, 3)}" if named else "no image was given")


def _in_memory(source: object, index: int) -> Image.Image:
    if isinstance(source, np.ndarray):
        shape = source.shape
        if source.dtype != np.uint8 or source.ndim not in (2, 3) or shape[2:] > (4,) or not source.size:
            raise DuaError(
                f"picture {index} is a {source.dtype} array of shape {shape}; "
                "give uint8 from 0 to 255, as (height, width) or (height, width, channels)"
            )
        source = Image.fromarray(source[..., 0] if shape[2:] == (1,) else source)
    if not isinstance(source, Image.Image):
        raise DuaError(f"picture {index} is a {type(source).__name__}; give a path, a PIL image or a NumPy array")
    return upright(source, source.getexif().get(ExifTags.Base.Orientation, 1))
