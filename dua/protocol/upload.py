"""All that leaves a device."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from dua.base import files
from dua.base.settings import Positive, Privacy, Settings
from dua.networks.classifier.runtime import State, to_arrays


class Protection(Settings):
    privacy: Privacy
    noise: Annotated[Positive, Field(le=1e6)]  # its standard deviation


@dataclass(frozen=True)
class Upload:
    """Protected: one noisy vector, `units`. Unprotected: `<expert>/<parameter>` for every weight."""

    release: str
    values: State
    protection: Protection | None

    def save(self, path: Path | str) -> None:
        protection = self.protection.model_dump() if self.protection else None
        files.save(Path(path), "upload", to_arrays(self.values), release=self.release, protection=protection)
