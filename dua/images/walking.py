"""Find the files in folders, passing over hidden and system files."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from dua.base.errors import DuaError, log, one_line

_SYSTEM_NAMES = {
    "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "$recycle.bin", "lost+found",
    "system volume information",
}  # fmt: skip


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
