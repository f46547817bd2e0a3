"""Find the frozen backbone that a thin model leaves out."""

import os
from pathlib import Path

from dua.base import tensorfile
from dua.base.errors import DuaError
from dua.base.tensorfile import Arrays, digest, prefixed, under
from dua.protocol.model_file import ModelHeader
from dua.protocol.release_file import DEVICE_FILE, ReleaseHeader, device_file

RELEASE_VARIABLE = "DUA_RELEASE"


def frozen_weights(header: ModelHeader, model: Path, release: Path | str | None) -> Arrays:
    """From `release`, or else from the one that the environment names, or else from the one in the model's folder."""
    place = Path(release or os.environ.get(RELEASE_VARIABLE) or model.parent)
    mend = (
        f"fetch {DEVICE_FILE} of the release that made the model (fingerprint {header.origin.get('release', '?'):.12}),"
        f" and put it in the model's folder or name it with --release or {RELEASE_VARIABLE}"
    )
    try:
        path = device_file(place)
    except DuaError as error:
        raise DuaError(f"{model} is thin, and its backbone is not in {place}; {mend}") from error
    weights = under("stem", tensorfile.load(path, ReleaseHeader)[1])
    if digest(None, weights) != header.backbone:
        raise DuaError(f"{model} is thin, and {path} holds another backbone than its own; {mend}")
    return prefixed("stem", weights)
