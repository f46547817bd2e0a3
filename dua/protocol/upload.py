"""All that leaves a device."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from dua.base import tensorfile
from dua.base.settings import Amount, Count, Positive, Settings
from dua.base.tensorfile import Arrays, Mismatch
from dua.base.writing import destination, write_bytes

UPLOAD_NAME = "upload.safetensors"


class Privacy(Settings):
    """The guarantee for each image. An epsilon of None sends exact values."""

    epsilon: Annotated[Amount, Field(ge=0.001, le=100)] | None = 0.45
    delta: Annotated[Amount, Field(ge=1e-12, le=0.01)] = 1e-5
    per_class: Annotated[Count, Field(le=10_000)] = 1  # images behind an upload of importance


class Protection(Settings):
    """The noise in an upload."""

    privacy: Privacy
    noise: Annotated[Positive, Field(le=1e6)]  # its standard deviation


class UploadHeader(tensorfile.Header):
    """Nothing in it depends on the images."""

    KIND = "upload"
    release: str
    protection: Protection | None

    @classmethod
    def check_format_1(cls, fields: dict[str, Any], arrays: Arrays, path: Path) -> None:
        """Exact importance can end in zeros, and noisy importance cannot."""
        if fields["protection"] and not arrays["units"][-2:].any():
            raise Mismatch("it ends in zeros")


@dataclass(frozen=True)
class Upload:
    """`values` is empty, or has `counts` or importance, which is noisy `units` or each `<expert>/<parameter>`.

    There is a count for each task, and a last one for the images of no task.
    """

    release: str
    values: Arrays
    protection: Protection | None

    def to_bytes(self) -> bytes:
        """The content of its file."""
        return tensorfile.to_bytes(UploadHeader(release=self.release, protection=self.protection), self.values)

    def save(self, path: Path | str) -> None:
        """Write it to a file, or into a folder."""
        write_bytes(destination(path, UPLOAD_NAME), self.to_bytes())
