"""Refuse parameters that cannot work together, before any other stage runs."""

from dua.base.errors import DuaError
from dua.base.writing import write_bytes
from dua.experiments.parameters import Params, faults
from dua.pipeline import paths
from dua.pipeline.runner import run


def main(params: object) -> None:
    if found := faults(Params.model_validate(params)):
        raise DuaError(found[0] + (f" ({len(found) - 1} more to follow)" if found[1:] else ""))
    # DVC needs every dependency to exist, so "no release" and "no folders" are places too.
    for marker in (paths.NO_RELEASE, paths.FOLDERS / ".checked"):
        write_bytes(marker, b"The parameters passed their check.\n")


if __name__ == "__main__":
    run(main)
