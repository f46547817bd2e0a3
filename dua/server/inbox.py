"""Read an upload, trusting nothing in it."""

from pathlib import Path

from dua.base import tensorfile
from dua.base.errors import DuaError
from dua.base.tensorfile import Layout, blaming, expect, floats, layout_of
from dua.networks.classifier.runtime import state_layout
from dua.protocol.upload import Protection, Upload, UploadHeader
from dua.server.holdings import ServerRelease
from dua.server.rules import rule_of

_HUGE = 1e4  # times the server's own largest importance
_MOST_IMAGES = 1e9
_MOST_DEVIATIONS = 10  # noise goes further once in 10^23 draws


def read_upload(path: Path | str, release: ServerRelease) -> Upload:
    """The upload in this file, if it is whole, made for this release, and holds what a device could have sent."""
    path = Path(path)
    limit = sum(4 * value.numel() + 200 for value in release.importance.values()) + 2**16
    if path.is_file() and path.stat().st_size > limit:
        raise DuaError(f"{path} is larger than any upload for this release ({limit} bytes)")
    header, arrays = tensorfile.load(path, UploadHeader)
    if header.release != release.device.fingerprint:
        raise DuaError(f"{path} was made for another release; run `dua importance` again with this one")
    if arrays or header.protection:
        layout, highest = _expected(release, header.protection)
        with blaming(path):
            expect(layout_of(arrays), layout)
        reach = _MOST_DEVIATIONS * header.protection.noise if header.protection else 0
        if any(array.min() < -reach or array.max() > highest + reach for array in arrays.values()):
            raise DuaError(f"{path} holds values too large or too small to come from images")
    return Upload(header.release, arrays, header.protection)


def _expected(release: ServerRelease, protection: Protection | None) -> tuple[Layout, float]:
    """The tensors of an upload, and their largest value before noise."""
    if rule_of(release).reads == "counts":
        return {"counts": ((len(release.device.tasks) + 1,), "int64")}, _MOST_IMAGES
    if protection:
        return floats(units=(len(release.prior.mean),)), protection.privacy.per_class * len(release.device.classes)
    return state_layout(release.importance), _HUGE * max(float(value.max()) for value in release.importance.values())
