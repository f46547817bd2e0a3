"""Checked downloads that resume and retry, through a cache that outlives a stage's outputs."""

import hashlib
import shutil
import tarfile
import time
import zipfile
from collections.abc import Iterable
from http import HTTPStatus
from pathlib import Path

import requests

from dua.base.errors import DuaError
from dua.base.progress import progress
from dua.base.writing import replacing
from dua.data.catalogue import Remote

PAUSE = 1.0  # seconds before the first retry; each later one waits twice as long
_ATTEMPTS = 5  # in a row that bring the file no further
_BLOCK = 2**16


def fetch_all(remotes: Iterable[Remote], root: Path, cache: Path) -> None:
    """Put these files under `root`, downloading those that the cache lacks."""
    for remote in remotes:
        cached = cache / remote.folder / remote.name
        if not (cached.is_file() and is_published(cached, remote)):
            _fetch(remote, cached)
        if remote.members:
            unzip(cached, remote, root)
        else:
            with replacing(root / remote.folder / remote.name) as partial:
                shutil.copyfile(cached, partial)


def unzip(archive: Path, remote: Remote, root: Path) -> None:
    """Put the members that we use where torchvision would."""
    try:
        for member in remote.members:
            with zipfile.ZipFile(archive) as opened, replacing(root / remote.folder / Path(member).name) as partial:
                partial.write_bytes(opened.read(member))
    except (zipfile.BadZipFile, KeyError) as error:
        raise DuaError(f"{archive} is cut short or not the published archive; get it again") from error


def is_published(path: Path, remote: Remote) -> bool:
    """By its checksum. Without one, at least an error page or a cut archive does not pass."""
    try:
        if remote.md5:
            with path.open("rb") as file:
                return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == remote.md5
        if remote.name.endswith(".tar"):
            with tarfile.open(path) as archive:
                archive.getmembers()
            return True
        return all(line.strip().endswith(".jpg") for line in path.read_text().strip().split("\n"))
    except ValueError, tarfile.TarError:
        return False


def _fetch(remote: Remote, path: Path) -> None:
    mend = f"try again later, or put {remote.name} in {remote.folder}/ of a folder and set data.root to that folder"
    partial, failures, furthest = path.with_name(f"{path.name}.partial"), 0, 0
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        try:
            _resume(remote.url, partial)
            break
        except requests.RequestException as error:
            size = partial.stat().st_size if partial.exists() else 0
            failures, furthest = (0, size) if size > furthest else (failures + 1, furthest)
            status = error.response.status_code if error.response is not None else HTTPStatus.SERVICE_UNAVAILABLE
            if failures == _ATTEMPTS or status < HTTPStatus.TOO_MANY_REQUESTS:
                why = type(error).__name__
                raise DuaError(f"could not download {remote.url} ({why}); check the network and {mend}") from error
            time.sleep(PAUSE * 2**failures / 2)
    partial.with_suffix(".version").unlink(missing_ok=True)
    if not is_published(partial, remote):
        partial.unlink()
        raise DuaError(f"{remote.url} sent something other than the published file; {mend}")
    partial.replace(path)


def _resume(url: str, partial: Path) -> None:
    """Ask for what is missing. A server that cannot give just that, or has another version now, sends all."""
    version, headers = partial.with_suffix(".version"), {"Accept-Encoding": "identity"}
    if partial.exists() and version.exists() and (size := partial.stat().st_size):
        headers["Range"] = f"bytes={size - 1}-"  # one byte again, since an empty range is an error
        headers |= {"If-Range": known} if (known := version.read_text()) else {}
    with requests.get(url, headers=headers, stream=True, timeout=60) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            partial.unlink(missing_ok=True)
        response.raise_for_status()
        resumes = "Range" in headers and response.status_code == HTTPStatus.PARTIAL_CONTENT
        with partial.open("r+b" if resumes else "wb") as file:
            file.seek(size - 1 if resumes else 0)
            version.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
            blocks = int(response.headers.get("Content-Length", 0)) // _BLOCK
            file.writelines(progress(response.iter_content(_BLOCK), partial.stem, blocks or None))
