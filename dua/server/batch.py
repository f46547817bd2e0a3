"""Merge any number of uploads in flat memory, resuming where an earlier run stopped."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dua.base import tensorfile
from dua.base.errors import DuaError
from dua.base.progress import progress
from dua.base.tensorfile import Arrays
from dua.inference.model import save_model
from dua.inference.stem import Change
from dua.protocol.architecture import Architecture
from dua.protocol.model_file import Knowledge, ModelHeader
from dua.protocol.upload import Upload
from dua.server.executor import Mapper, in_process
from dua.server.inbox import read_upload
from dua.server.personalise import Server


class Outcome(NamedTuple):
    """What became of one upload."""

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


class _Parts(NamedTuple):
    """A model on its way from a worker. The frozen backbone is left out, since it is the release's."""

    architecture: Architecture
    changes: dict[str, Change]
    knowledge: Knowledge
    arrays: Arrays


def _personalise(server: Server, work: tuple[Outcome, Upload | None]) -> tuple[Outcome, _Parts | None]:
    outcome, upload = work
    if outcome.status != "merged":
        return outcome, None
    try:
        model = server.personalise(upload)
    except DuaError as error:
        return outcome._replace(status="refused", reason=f"{outcome.upload}: {error}"), None
    return outcome, _Parts(model.stem.architecture, model.stem.changes, model.knowledge(), model.arrays())


def _is_done(target: Path, request: str, thin: bool) -> bool:
    try:
        header = tensorfile.load(target, ModelHeader)[0]
    except DuaError:  # absent or damaged
        return False
    return header.origin.get("request") == request and bool(header.backbone) == thin


def merge_uploads(
    server: Server, targets: dict[Path, Path], mapper: Mapper = in_process, thin: bool = False
) -> Iterator[Outcome]:
    """Write each upload's model to its target. Only this process reads and writes files."""

    def work() -> Iterator[tuple[Outcome, Upload | None]]:
        for path, target in targets.items():
            try:
                upload = read_upload(path, server.release)
                tensorfile.check_replaceable(Path(target), ModelHeader)
            except (DuaError, OSError) as error:
                yield Outcome(path, target, "refused", str(error)), None
                continue
            done = _is_done(Path(target), server.request(upload), thin)
            yield Outcome(path, target, "kept" if done else "merged"), None if done else upload

    for outcome, parts in progress(mapper(_personalise, server, work()), "merging", len(targets)):
        if parts:
            stem = server.release.device.stem
            if parts.changes:
                stem = replace(stem, architecture=parts.architecture, changes=parts.changes)
            save_model(Path(outcome.model), stem, parts.knowledge, parts.arrays, thin)
        yield outcome
