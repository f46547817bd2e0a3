"""Read image files as a stem wants them."""

import math
import os
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dua.base.errors import DuaError, Notes, note
from dua.base.progress import progress
from dua.images.decode import decode
from dua.images.digits import prepare_digits
from dua.protocol.architecture import Preprocessing

_SCAN_SIDE = 1024
_TOGETHER = 8  # files in one task of a thread
BATCH = 64


def read_image(path: Path, spec: Preprocessing) -> np.ndarray:
    """uint8 (channels, size, size)."""
    return fitted(_decoded(Path(path), spec), spec)


def _decoded(path: Path, spec: Preprocessing) -> Image.Image:
    return decode(path, 3 * spec.size // 2 if spec.style == "photos" else _SCAN_SIDE)


def fitted(image: Image.Image, spec: Preprocessing) -> np.ndarray:
    """Like `read_image`, for an upright RGB picture."""
    return prepare(_reduced(image, spec)[None], spec)[0]


def _reduced(image: Image.Image, spec: Preprocessing) -> np.ndarray:
    if spec.style == "photos":
        return np.asarray(_central_square(image, spec))
    if (scale := _SCAN_SIDE / max(image.size)) < 1:  # `thumbnail` would shrink a thin strip to nothing
        image = image.resize((math.ceil(image.width * scale), math.ceil(image.height * scale)), reducing_gap=2)
    return np.asarray(image)


def prepare(images: np.ndarray, spec: Preprocessing) -> np.ndarray:
    """Like `read_image`, for uint8 images in memory, (n, height, width, channels)."""
    if spec.style != "photos":
        return prepare_digits(images, spec)
    if images.shape[1:3] != (spec.size, spec.size):
        squares = [np.asarray(_central_square(Image.fromarray(image), spec)) for image in images]
        images = np.array(squares, np.uint8).reshape(-1, spec.size, spec.size, 3)
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2))


def _central_square(image: Image.Image, spec: Preprocessing) -> Image.Image:
    method = Image.Resampling[spec.interpolation.upper()]
    return ImageOps.fit(image, (spec.size, spec.size), method, bleed=(1 - spec.crop) / 2)


def _read_together(paths: Sequence[Path], spec: Preprocessing) -> list[np.ndarray | DuaError]:
    """Pictures of one shape are framed in one go: for a small scan, NumPy's calls cost more than its work."""
    read, alike = dict[int, np.ndarray | DuaError](), defaultdict[tuple[int, ...], dict[int, np.ndarray]](dict)
    for index, path in enumerate(paths):
        try:
            image = _reduced(_decoded(path, spec), spec)
            alike[image.shape][index] = image
        except DuaError as error:
            read[index] = error
    for images in alike.values():
        read.update(zip(images, prepare(np.stack(list(images.values())), spec), strict=True))
    return [read[index] for index in range(len(paths))]


def read_each(paths: Sequence[Path], spec: Preprocessing, notes: Notes) -> Iterator[tuple[Path, np.ndarray]]:
    """Decode ahead on threads. Broken files are named in the log and in `notes`, and counted."""
    threads, skipped = min(os.cpu_count() or 1, 8), 0
    step = max(1, min(_TOGETHER, len(paths) // (4 * threads)))

    def results() -> Iterator[np.ndarray | DuaError]:
        waiting = deque[Future[list[np.ndarray | DuaError]]]()
        with ThreadPoolExecutor(threads) as pool:
            for start in range(0, len(paths), step):
                waiting.append(pool.submit(_read_together, paths[start : start + step], spec))
                if len(waiting) > max(threads, BATCH // step):
                    yield from waiting.popleft().result()
            for rest in waiting:
                yield from rest.result()

    for path, result in zip(progress(paths, "reading images"), results(), strict=True):
        if isinstance(result, DuaError):
            skipped += 1
            note(notes, f"skipped {path}: {result}")
        else:
            yield path, result
    if skipped:
        note(notes, f"skipped {skipped} of {len(paths)} files")
