"""Find the files in folders, passing over hidden and system files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from dua.base.errors import DuaError

_SYSTEM_NAMES = {
    "thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "$recycle.bin", "lost+found",
    "system volume information",
}  # fmt: skip


def visible(folder: Path) -> list[Path]:
    """What a person would say that a folder holds, in order."""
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
            for child in visible(path):
                yield from walk(child)

    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise DuaError(f"{path} does not exist")
        found += walk(path)
    return found
