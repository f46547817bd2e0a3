"""List a folder of one's own, or fetch the photographs of a manifest from `dua scrape`."""

import hashlib
from pathlib import Path

from dua.base import files
from dua.experiments.parameters import Params
from dua.images.walking import find_classes
from dua.pipeline import paths
from dua.pipeline.runner import run


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def main(params: Params, name: str) -> None:
    place, notes = params.folders[name], list[str]()
    if place.is_file():
        from dua.data.web.manifest import fetch_manifest

        classes = fetch_manifest(place, paths.FOLDERS / name / "images", notes)
    else:
        classes = find_classes(place)
    # The digests make `split` run again when a photograph changes.
    listed = {label: {str(path): _digest(path) for path in found if path.is_file()} for label, found in classes.items()}
    files.write_json(paths.FOLDERS / name / "files.json", {"classes": listed, "notes": notes, "web": place.is_file()})


if __name__ == "__main__":
    run(main)
