"""The web set: collect photographs into a manifest, and fetch a manifest's photographs again."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path
from pydantic import StringConstraints, ValidationError

from dua.base.errors import DuaError, Notes, explain, log, note
from dua.base.progress import progress
from dua.base.settings import Amount, ClassName, Settings
from dua.base.writing import write_bytes, write_json
from dua.data.categories import search_words
from dua.data.similarity import NearDuplicates
from dua.data.web.commons import Commons
from dua.images.reading import read_each, read_image
from dua.images.walking import find_files
from dua.protocol.architecture import Preprocessing

_SMALL = Preprocessing(style="photos", size=64)


class Photograph(Settings):
    """One photograph, with its credit."""

    category: ClassName
    title: str
    address: str
    page: str
    licence: str
    author: str
    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]  # also its file name: titles can be anything


class Manifest(Settings):
    """The photographs collected so far, and those passed over."""

    format_version: Literal[1] = 1
    api: str
    contact: str
    pause: Amount
    photographs: list[Photograph] = []
    dropped: dict[str, str] = {}  # address: why


def read_manifest(path: Path) -> Manifest:
    """Read what `scrape` wrote."""
    try:
        return Manifest.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (ValidationError, UnicodeDecodeError) as error:
        why = explain(error) if isinstance(error, ValidationError) else "not UTF-8"
        raise DuaError(f"{path} is no manifest from `dua scrape` ({why:.200})") from error


def _cached(sha256: str) -> Path:
    return user_cache_path("dua") / "web" / sha256


def _store(content: bytes) -> str:
    sha256 = hashlib.sha256(content).hexdigest()
    write_bytes(_cached(sha256), content)
    return sha256


def _obtain(photograph: Photograph, commons: Commons) -> Path | None:
    path = _cached(photograph.sha256)
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == photograph.sha256:
        return path
    content = commons.download(photograph.address)
    return path if content and _store(content) == photograph.sha256 else None


def scrape(
    path: Path, categories: Sequence[str], each: int, training: Sequence[Path], contact: str, api: str, pause: float
) -> Manifest:
    """Add to the manifest at `path` until each category has `each` photographs or Commons has no more."""
    commons, seen = Commons(contact, api, pause), NearDuplicates()
    manifest = Manifest(api=api, contact=contact, pause=pause)
    if path.exists():
        manifest = read_manifest(path).model_copy(update={"api": api, "contact": contact, "pause": pause})
    collected = [file for photograph in manifest.photographs if (file := _obtain(photograph, commons))]
    for _, pixels in read_each([*find_files(training), *collected], _SMALL, Notes()):
        seen.add(pixels)
    tried = {photograph.address for photograph in manifest.photographs} | set(manifest.dropped)
    for category in progress(categories, "categories"):
        missing = each - sum(photograph.category == category for photograph in manifest.photographs)
        candidates = (found for found in commons.search(search_words(category)) if found["address"] not in tried)
        while missing > 0 and (found := next(candidates, None)):
            tried.add(found["address"])
            try:
                sha256 = _admit(commons.download(found["address"]), seen)
                manifest.photographs.append(Photograph(category=category, sha256=sha256, **found))
                missing -= 1
            except _Unfit as why:
                manifest.dropped[found["address"]] = str(why)
            write_json(path, manifest)
        if missing > 0:
            log.warning("%s: found only %d of %d photographs", category, each - missing, each)
    write_json(path, manifest)
    return manifest


class _Unfit(Exception):
    pass


def _admit(content: bytes | None, seen: NearDuplicates) -> str:
    if content is None:
        raise _Unfit("not available")
    sha256 = _store(content)
    try:
        pixels = read_image(_cached(sha256), _SMALL)
    except DuaError as error:
        raise _Unfit("broken") from error
    if pixels in seen:
        raise _Unfit("near-duplicate")
    seen.add(pixels)
    return sha256


def fetch_manifest(path: Path, folder: Path, notes: Notes) -> dict[str, list[Path]]:
    """Each category's files, under `folder`. One that has changed or gone since the scrape is named and left out."""
    manifest, classes = read_manifest(path), dict[str, list[Path]]()
    commons = Commons(os.environ.get("DUA_CONTACT", manifest.contact), manifest.api, manifest.pause)
    folder.mkdir(parents=True, exist_ok=True)
    for photograph in progress(manifest.photographs, "fetching"):
        if found := _obtain(photograph, commons):
            classes.setdefault(photograph.category, []).append(shutil.copyfile(found, folder / photograph.sha256))
        else:
            note(notes, f"left out {photograph.title}: it has changed or gone since the scrape")
    return classes
