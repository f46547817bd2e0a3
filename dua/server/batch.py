"""Merge any number of uploads in flat memory, resuming where an earlier run stopped."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dua.base import files
from dua.base.errors import DuaError
from dua.base.progress import progress
from dua.networks.classifier.model import save_model
from dua.protocol.upload import Upload
from dua.server.executor import Mapper, in_process
from dua.server.inbox import read_upload
from dua.server.personalise import Server


class Outcome(NamedTuple):
    upload: Path
    model: Path
    status: str  # merged, kept or refused
    reason: str = ""


def model_paths(uploads: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """A model has its upload's name, and its folders too where names repeat."""
    whole = {Path(os.path.abspath(path)): path for path in uploads}
    if max(Counter(path.name.lower() for path in whole).values()) == 1:
        return {given: folder / path.name for path, given in whole.items()}
    common = os.path.commonpath([path.parent for path in whole])
    return {given: folder / path.relative_to(common) for path, given in whole.items()}


def _request(server: Server, upload: Upload) -> str:
    """Changes with anything that would change the model."""
    protection = upload.protection and upload.protection.model_dump()
    digest = hashlib.sha256(json.dumps([server.fingerprint, protection]).encode())
    for name in sorted(upload.values):
        digest.update(upload.values[name].numpy().tobytes())
    return digest.hexdigest()


def _personalise(server: Server, work: tuple[Outcome, Upload | None]) -> tuple[Outcome, files.Arrays, files.Row]:
    outcome, upload = work
    if upload is None:
        return outcome, {}, {}
    try:
        model = server.personalise(upload)
    except DuaError as error:
        return outcome._replace(status="refused", reason=f"{outcome.upload}: {error}"), {}, {}
    model = replace(model, origin=model.origin | {"request": _request(server, upload)})
    return outcome, model.arrays(), model.header()


def merge_uploads(server: Server, targets: dict[Path, Path], mapper: Mapper = in_process) -> Iterator[Outcome]:
    """Write each upload's model to its target. Only this process reads and writes files."""

    def work() -> Iterator[tuple[Outcome, Upload | None]]:
        for path, target in targets.items():
            try:
                upload, existing = read_upload(path, server.release), files.check_replaceable(target, "model")
            except (DuaError, OSError) as error:
                yield Outcome(path, target, "refused", str(error)), None
                continue
            done = existing and existing["origin"].get("request") == _request(server, upload)
            yield Outcome(path, target, "kept" if done else "merged"), None if done else upload

    for outcome, arrays, header in progress(mapper(_personalise, server, work()), "merging", len(targets)):
        if outcome.status == "merged":
            save_model(outcome.model, server.release.device.stem, arrays, header)
        yield outcome
