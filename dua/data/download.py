"""Checked downloads, through a cache that outlives a stage's outputs."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import pooch
import requests

from dua.base.errors import DuaError
from dua.base.writing import replacing
from dua.data.catalogue import Remote


def fetch_all(remotes: Iterable[Remote], root: Path, cache: Path) -> None:
    """Put these files under `root`, downloading those that the cache lacks."""
    for remote in remotes:
        cached = _fetch(remote, cache / remote.folder)
        for member in remote.members:
            with zipfile.ZipFile(cached) as archive, replacing(root / remote.folder / Path(member).name) as partial:
                partial.write_bytes(archive.read(member))
        if not remote.members:
            with replacing(root / remote.folder / remote.name) as partial:
                shutil.copyfile(cached, partial)


def _fetch(remote: Remote, folder: Path) -> Path:
    def download(url: str, output: str, owner: pooch.Pooch | None, check_only: bool = False) -> None:
        pooch.HTTPDownloader(progressbar=True, timeout=60)(url, output, owner)
        if remote.md5 is None:
            _check_kind(Path(output), remote.name)

    mend = f"try again later, or put the file in {remote.folder}/ of a folder and set data.root to that folder"
    try:
        checksum = remote.md5 and f"md5:{remote.md5}"
        return Path(pooch.retrieve(remote.url, checksum, remote.name, folder, downloader=download))
    except requests.RequestException as error:
        raise DuaError(
            f"could not download {remote.url} ({type(error).__name__}); check the network and {mend}"
        ) from error
    except (ValueError, tarfile.TarError) as error:
        raise DuaError(f"{remote.url} sent something other than the published file; {mend}") from error


def _check_kind(path: Path, name: str) -> None:
    """Without a checksum, at least keep an error page or a cut archive out of the cache."""
    if name.endswith(".tar"):
        with tarfile.open(path) as archive:
            archive.getmembers()
    elif not all(line.strip().endswith(".jpg") for line in path.read_text().strip().split("\n")):
        raise ValueError(name)
