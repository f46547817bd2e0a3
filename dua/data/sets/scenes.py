"""MIT-67's indoor scenes, or any photographs in its layout."""

import tarfile
from collections.abc import Sequence
from pathlib import Path

from dua.base.errors import DuaError, Notes, listing, note, one_line
from dua.data.catalogue import LEAST_IMAGES, Catalogue, DataSet, Reading, Remote, Source, listed
from dua.data.categories import CATEGORIES
from dua.images.layout import find_classes

_LISTS = ("TrainImages.txt", "TestImages.txt")
_MIT67_SIZES = (5360, 1340, 15620)
_FILES = (  # their publishers give no checksums
    Remote(".", "http://groups.csail.mit.edu/vision/LabelMe/NewImages/indoorCVPR_09.tar", None),
    Remote(".", "https://web.mit.edu/torralba/www/TrainImages.txt", None),
    Remote(".", "https://web.mit.edu/torralba/www/TestImages.txt", None),
)


def download(root: Path, cache: Path, _: Sequence[str]) -> None:
    """Fetch the archive and its two lists."""
    from dua.data.download import fetch_all

    fetch_all(_FILES, root, cache)


def read_scenes(reading: Reading) -> Catalogue:
    """The root is the archive, or a folder that holds it or `Images/`."""
    root, scratch = reading.root, reading.scratch
    places = [root.parent if root.is_file() else root]
    if not (root / "Images").is_dir():
        _unpack(root if root.is_file() else root / "indoorCVPR_09.tar", scratch)
        places.insert(0, scratch)
    images = places[0] / "Images"
    present, notes = find_classes(images), Notes()
    train, test = (_read_list(places, name, images, notes) for name in _LISTS)
    few = [name for name, paths in train.items() if len(paths) < LEAST_IMAGES - 1]
    if few:
        note(notes, f"left out categories with too few training images: {listing(few)}")
    named = {path for part in (train, test) for paths in part.values() for path in paths}
    extra = {name: [path for path in paths if path not in named] for name, paths in present.items()}
    source = Source(
        listed({name: paths for name, paths in train.items() if name not in few}), listed(test), listed(extra)
    )
    sizes = (len(source.train), len(source.test), sum(map(len, present.values())))
    if sizes == _MIT67_SIZES and set(present) == set(CATEGORIES):
        title = "MIT-67 (by its layout and counts; it has no published checksum)"
    else:
        title = (
            f"{one_line(root.name)}: {len(present)} indoor categories, {sizes[2]:,} photographs (not the full MIT-67)"
        )
    return Catalogue(title, {"scenes": source}, notes=notes, optional_classes=CATEGORIES)


def _unpack(archive: Path, folder: Path) -> None:
    if not archive.is_file():
        raise DuaError(f"{archive.parent} holds neither Images/ nor {archive.name}; point data.root at MIT-67's layout")
    try:
        with tarfile.open(archive) as opened:
            opened.extractall(folder, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise DuaError(f"{archive} is cut short or no tar archive; get it again") from error


def _read_list(places: list[Path], name: str, images: Path, notes: Notes) -> dict[str, list[Path]]:
    path = next((place / name for place in places if (place / name).is_file()), None)
    if path is None:
        raise DuaError(f"{places[-1] / name} is missing; it comes from MIT-67's page, apart from the archive")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DuaError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    classes: dict[str, list[Path]] = {}
    missing = []
    for line in dict.fromkeys(filter(None, (line.strip().replace("\\", "/") for line in lines))):
        entry = Path(line)
        if len(entry.parts) > 1 and not entry.is_absolute() and ".." not in entry.parts and (images / entry).is_file():
            classes.setdefault(entry.parts[0], []).append(images / entry)
        else:
            missing.append(line)
    if not classes:
        raise DuaError(f"{path} names no file in {images}; each line should read category/file.jpg")
    if missing:
        note(notes, f"{len(missing)} lines of {name} name no file: {listing(missing)}")
    return dict(sorted(classes.items()))


DATA_SET = DataSet(read_scenes, ("scenes",), "photos", classes=CATEGORIES, download=download, beside=_LISTS)
