"""A fingerprint of the files that a study reads. DVC would not look behind a link, nor at the files of a table."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from dua.base.errors import DuaError
from dua.base.progress import progress
from dua.base.seeds import derive
from dua.base.tensorfile import file_digest
from dua.base.writing import write_json


def fingerprint(place: Path, files: Sequence[Path]) -> str:
    """SHA-256 of the names and contents of `place`'s files. A file is read again only if the system says it changed."""
    cache, known, found = user_cache_path("dua") / "digests" / f"{derive(place.resolve()):x}.json", {}, {}
    with suppress(OSError, ValueError):
        known = json.loads(cache.read_bytes())
    summed = hashlib.sha256()
    for path in progress(files, "checking files"):
        content = "unreadable"  # the split names such a file
        with suppress(OSError):
            if path.is_file():
                facts = path.stat()
                state = f"{facts.st_dev} {facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}"
                content = found[state] = known.get(state) or file_digest(path)
        summed.update(json.dumps([str(path), content]).encode())
    if found != known:
        with suppress(DuaError):  # without a cache, the next run is only slower
            write_json(cache, found)
    return summed.hexdigest()
