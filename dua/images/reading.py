"""Read image files as a stem wants them."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dua.base.errors import DuaError, Notes, note
from dua.base.progress import progress
from dua.images.decode import decode
from dua.images.digits import prepare_digits
from dua.protocol.architecture import Preprocessing

_SCAN_SIDE = 1024
BATCH = 64


def read_image(path: Path, spec: Preprocessing) -> np.ndarray:
    """uint8 (channels, size, size)."""
    return fitted(decode(Path(path), 3 * spec.size // 2 if spec.style == "photos" else _SCAN_SIDE), spec)


def fitted(image: Image.Image, spec: Preprocessing) -> np.ndarray:
    """Like `read_image`, for an upright RGB picture, which it may shrink in place."""
    if spec.style == "photos":
        return _central_square(image, spec.size)
    image.thumbnail((_SCAN_SIDE, _SCAN_SIDE))
    return prepare_digits(np.asarray(image)[None], spec)[0]


def prepare(images: np.ndarray, spec: Preprocessing) -> np.ndarray:
    """Like `read_image`, for uint8 images in memory, (n, height, width, channels)."""
    if spec.style != "photos":
        return prepare_digits(images, spec)
    squares = [_central_square(Image.fromarray(image), spec.size) for image in images]
    return np.array(squares, np.uint8).reshape(-1, *spec.shape)


def _central_square(image: Image.Image, size: int) -> np.ndarray:
    return np.asarray(ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC)).transpose(2, 0, 1)


def read_each(paths: Sequence[Path], spec: Preprocessing, notes: Notes) -> Iterator[tuple[Path, np.ndarray]]:
    """Decode ahead on threads. Broken files are named in the log and in `notes`, and counted."""
    waiting: deque[tuple[Path, Future[np.ndarray]]] = deque()
    upcoming, skipped = iter(paths), 0
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for _ in progress(paths, "reading images"):
            waiting += [(p, pool.submit(read_image, p, spec)) for p in islice(upcoming, BATCH - len(waiting))]
            path, decoded = waiting.popleft()
            try:
                yield path, decoded.result()
            except DuaError as error:
                skipped += 1
                note(notes, f"skipped {path}: {error}")
    if skipped:
        note(notes, f"skipped {skipped} of {len(paths)} files")
