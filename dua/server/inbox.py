"""Read an upload, trusting nothing in it."""

from pathlib import Path

import numpy as np
from pydantic import ValidationError

from dua.base import files
from dua.base.errors import DuaError
from dua.networks.classifier.runtime import to_state
from dua.protocol.upload import Protection, Upload
from dua.server.holdings import ServerRelease

_HUGE = 1e4  # times the server's own largest importance


def read_upload(path: Path | str, release: ServerRelease) -> Upload:
    path = Path(path)
    shapes = {name: tuple(value.shape) for name, value in release.importance.items()}
    limit = sum(4 * value.numel() + 200 for value in release.importance.values()) + 2**16
    if path.is_file() and path.stat().st_size > limit:
        raise DuaError(f"{path} is larger than any upload for this release ({limit} bytes)")
    arrays, header = files.load(path, "upload")
    if header.get("release") != release.device.fingerprint:
        raise DuaError(f"{path} was made for another release; run `dua importance` again with this one")
    try:
        protection = None if header["protection"] is None else Protection.model_validate(header["protection"])
    except (ValidationError, KeyError) as error:
        raise DuaError(f"{path} states no valid protection") from error
    if protection:
        shapes = {"units": tuple(release.prior.mean.shape)}
        lowest = -10 * protection.noise
        highest = protection.privacy.per_class * len(release.device.classes) - lowest
    else:
        lowest, highest = 0, _HUGE * max(float(value.max()) for value in release.importance.values())
    if {name: a.shape for name, a in arrays.items()} != shapes or any(a.dtype != np.float32 for a in arrays.values()):
        raise DuaError(f"{path} has the wrong shapes or types for this release")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise DuaError(f"{path} holds NaN or infinite values")
    if any(array.min() < lowest or array.max() > highest for array in arrays.values()):
        raise DuaError(f"{path} holds values too large or too small to be importance")
    return Upload(release.device.fingerprint, to_state(arrays), protection)
