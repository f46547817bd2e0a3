"""Data sets that are files: MIT-67's layout, and a folder with one subfolder per class."""

import tarfile
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dua.base.errors import DuaError, listing, note
from dua.base.examples import Examples
from dua.base.seeds import derive
from dua.data.catalogue import Catalogue, Source
from dua.data.categories import CATEGORIES
from dua.images.walking import find_classes

LEAST_IMAGES = 5  # per class: three to train, one to validate, one to test
TEST_SHARE = 0.2
_LISTS = ("TrainImages.txt", "TestImages.txt")
_MIT67_SIZES = (5360, 1340, 15620)


def listed(classes: Mapping[str, Sequence[Path]]) -> Examples:
    """Ids come from names without extension, so that editing or converting a photograph keeps it in its part."""
    entries = [(label, name, path) for label, (name, paths) in enumerate(classes.items()) for path in paths]
    ids = [derive(name, unicodedata.normalize("NFC", path.stem)) for _, name, path in entries]
    return Examples(
        np.array([path for *_, path in entries], object),
        np.array([label for label, *_ in entries], np.int64),
        np.array(ids, np.int64),
        np.full(len(entries), -1),
        tuple(classes),
    )


def read_folder(root: Path, seed: int) -> Catalogue:
    train, test = {}, {}
    for name, paths in find_classes(root).items():
        own = listed({name: paths})
        shuffled = own.inputs[np.argsort([derive(seed, "test", i) for i in own.ids], kind="stable")].tolist()
        held = max(1, round(TEST_SHARE * len(paths)))
        train[name], test[name] = shuffled[held:], shuffled[:held]
    return Catalogue(f"the images in {root.name}", {"folder": Source(listed(train), listed(test))})


def read_scenes(root: Path, scratch: Path) -> Catalogue:
    """`root` is the archive, or a folder that holds it or `Images/`. An archive is unpacked into `scratch`."""
    places = [root.parent if root.is_file() else root]
    if not (root / "Images").is_dir():
        _unpack(root if root.is_file() else root / "indoorCVPR_09.tar", scratch)
        places.insert(0, scratch)
    images = places[0] / "Images"
    present, notes = find_classes(images), list[str]()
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
        title = f"{root.name}: {len(present)} indoor categories, {sizes[2]:,} photographs (not the full MIT-67)"
    return Catalogue(title, {"scenes": source}, notes=notes, optional_classes=CATEGORIES)


def _unpack(archive: Path, folder: Path) -> None:
    if not archive.is_file():
        raise DuaError(f"{archive.parent} holds neither Images/ nor {archive.name}; point data.root at MIT-67's layout")
    try:
        with tarfile.open(archive) as opened:
            opened.extractall(folder, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise DuaError(f"{archive} is cut short or no tar archive; get it again") from error


def _read_list(places: list[Path], name: str, images: Path, notes: list[str]) -> dict[str, list[Path]]:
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
