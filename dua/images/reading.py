"""Read image files as a stem wants them."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dua.base.errors import DuaError, note
from dua.base.progress import progress
from dua.base.settings import Preprocessing
from dua.images.decode import decode
from dua.images.digits import prepare_digits
from dua.images.walking import find_files

_SCAN_SIDE = 1024
_BATCH = 64


def read_image(path: Path, spec: Preprocessing) -> np.ndarray:
    """uint8 (channels, size, size)."""
    if spec.style == "photos":
        fitted = ImageOps.fit(decode(path, 3 * spec.size // 2), (spec.size, spec.size), Image.Resampling.BICUBIC)
        return np.asarray(fitted).transpose(2, 0, 1)
    scan = decode(path, _SCAN_SIDE)
    scan.thumbnail((_SCAN_SIDE, _SCAN_SIDE))
    return prepare_digits(np.asarray(scan)[None], spec)[0]


def read_each(paths: Sequence[Path], spec: Preprocessing, notes: list[str]) -> Iterator[tuple[Path, np.ndarray]]:
    """Decode ahead on threads. Broken files are named in the log and in `notes`, and counted."""
    waiting: deque[tuple[Path, Future[np.ndarray]]] = deque()
    upcoming, skipped = iter(paths), 0
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for _ in progress(paths, "reading images"):
            waiting += [(p, pool.submit(read_image, p, spec)) for p in islice(upcoming, _BATCH - len(waiting))]
            path, decoded = waiting.popleft()
            try:
                yield path, decoded.result()
            except DuaError as error:
                skipped += 1
                note(notes, f"skipped {path}: {error}")
    if skipped:
        note(notes, f"skipped {skipped} of {len(paths)} files")


def read_batches(paths: Iterable[Path], spec: Preprocessing) -> Iterator[tuple[list[Path], np.ndarray]]:
    paths = list(paths)
    images, readable = read_each(find_files(paths), spec, []), False
    while batch := list(islice(images, _BATCH)):
        readable = True
        yield [path for path, _ in batch], np.stack([pixels for _, pixels in batch])
    if not readable:
        raise DuaError(f"no readable image in {', '.join(map(str, paths[:3]))}")
