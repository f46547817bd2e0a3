"""Find the image files in folders, and read them as a stem wants them."""

import os
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dua.core.errors import DuaError, log, one_line
from dua.core.progress import progress
from dua.core.settings import Preprocessing
from dua.images.decode import decode
from dua.images.digits import prepare_digits

_SYSTEM_NAMES = {
    "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "$recycle.bin", "lost+found",
    "system volume information",
}  # fmt: skip
_SCAN_SIDE = 1024
_BATCH = 64


def _visible(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / name for name in names if not name.startswith(".") and name.lower() not in _SYSTEM_NAMES]


def find_files(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and all that lie under folders, whatever their extension."""
    visited: set[Path] = set()

    def walk(path: Path) -> Iterator[Path]:
        if not path.is_dir():
            yield path
        elif path.resolve() not in visited:  # links can form a loop
            visited.add(path.resolve())
            for child in _visible(path):
                yield from walk(child)

    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise DuaError(f"{path} does not exist")
        found += walk(path)
    return found


def find_classes(folder: Path) -> dict[str, list[Path]]:
    """The files of each class, from one subfolder per class."""
    if not folder.is_dir():
        raise DuaError(f"{folder} is not a folder; give one that has a subfolder of images for each class")
    classes: dict[str, list[Path]] = {}
    for child in _visible(folder):
        if child.is_dir():
            name = unicodedata.normalize("NFC", os.fsencode(child.name).decode(errors="backslashreplace"))
            classes.setdefault(name, []).extend(find_files([child]))
        else:
            log.warning("skipped %s: it lies in no class's subfolder", one_line(child))
    if not classes:
        raise DuaError(f"{folder} has no subfolders; put the images of each class into a subfolder named after it")
    return classes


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


def note(notes: list[str], text: str) -> None:
    notes.append(one_line(text))
    log.warning("%s", notes[-1])
