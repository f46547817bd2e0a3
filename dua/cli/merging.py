"""`dua merge`: from files of uploads to files of models."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from dua.base.errors import DuaError, log, one_line
from dua.base.tensorfile import check_replaceable
from dua.base.writing import destination, names_folder
from dua.images.walking import find_files
from dua.protocol.model_file import MODEL_NAME, ModelHeader
from dua.server.batch import merge_uploads, model_paths
from dua.server.executor import executor
from dua.server.holdings import ServerRelease
from dua.server.personalise import Server
from dua.server.rules import rule_of
from dua.server.serving import HeadTraining


def merge_files(
    release: Path, uploads: Sequence[Path], output: str, head: str | None, scheduler: str | None, thin: bool = False
) -> bool:
    """Write the models, and tell whether every upload got one."""
    settings = None if head is None else HeadTraining.model_validate({"config": head})
    single = len(uploads) <= 1 and not any(path.is_dir() for path in uploads) and not names_folder(output)
    found = [file for path in uploads for file in (find_files([path]) if path.is_dir() else [path])]
    if uploads and not found:
        raise DuaError(f"{uploads[0]} is empty")
    if Path(output).is_file() and not single:
        raise DuaError(f"a folder is needed here, and {Path(output)} is a file")

    server = Server.of(ServerRelease.load(release), settings)
    if head and rule_of(server.release).reads == "counts":
        log.warning("--head changes nothing: merged specialists have one head, which needs no training")
    if server.release.past is None:
        log.info("this release holds nothing to retrain a head on, so its models have stacked heads")
    if not uploads:
        check_replaceable(destination(output, MODEL_NAME), ModelHeader)
        server.personalise().save(output, thin)
        return True

    counts = Counter[str]()
    with executor(scheduler) as mapper:
        for outcome in merge_uploads(
            server, {found[0]: Path(output)} if single else model_paths(found, Path(output)), mapper, thin
        ):
            counts[outcome.status] += 1
            if outcome.reason:
                log.error("error: %s", one_line(outcome.reason))
    if not single:
        log.info("%d merged, %d already done, %d refused", counts["merged"], counts["kept"], counts["refused"])
    return not counts["refused"]
