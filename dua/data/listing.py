"""The files of an entry of `folders`: one's own folder, or the photographs of a manifest."""

import json
from pathlib import Path
from typing import NamedTuple, Self

from dua.base.errors import Notes
from dua.base.tensorfile import file_digest
from dua.base.writing import write_json
from dua.images.walking import find_classes


class Listing(NamedTuple):
    """Each class's files with their digests, by which a changed photograph changes the listing."""

    classes: dict[str, dict[str, str]]
    notes: list[str]
    web: bool

    @classmethod
    def of(cls, place: Path, store: Path) -> Self:
        """A manifest's photographs are fetched into `store`."""
        notes = Notes()
        if place.is_file():
            from dua.data.web.manifest import fetch_manifest

            found = fetch_manifest(place, store, notes)
        else:
            found = find_classes(place)
        classes = {
            name: {str(path): file_digest(path) for path in paths if path.is_file()} for name, paths in found.items()
        }
        return cls(classes, list(notes), place.is_file())

    @property
    def files(self) -> dict[str, list[Path]]:
        """Each class's files."""
        return {name: list(map(Path, digests)) for name, digests in self.classes.items()}

    def save(self, path: Path) -> None:
        """Write it as JSON."""
        write_json(path, self._asdict())

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read what `save` wrote."""
        return cls(**json.loads(path.read_bytes()))
