"""The device's record of the privacy that it has spent."""

import math
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from filelock import FileLock
from platformdirs import user_state_path
from pydantic import Field, ValidationError

from dua.base.errors import DuaError
from dua.base.settings import Settings
from dua.base.writing import write_json
from dua.device.noise import composed_epsilon, noise_multiplier
from dua.protocol.upload import Privacy

DEFAULT_BUDGET = 3.0
_FORMAT_VERSION = 1
_DELTA = Privacy().delta  # at which budgets are stated


class _Entry(Settings):
    time: str
    release: str
    privacy: Privacy
    noise_multiplier: Annotated[float, Field(gt=1e-12, lt=1e12)] | None  # per unit of sensitivity; None: unprotected


class _Record(Settings):
    format_version: int = _FORMAT_VERSION
    uploads: tuple[_Entry, ...] = ()

    @property
    def spent(self) -> float:
        multipliers = [entry.noise_multiplier for entry in self.uploads if entry.noise_multiplier]
        return math.inf if len(multipliers) < len(self.uploads) else composed_epsilon(multipliers, _DELTA)


class Budget:
    """All uploads from this device count, whatever their release: the same images may be behind them."""

    def __init__(self, limit: float = DEFAULT_BUDGET, record: Path | str | None = None) -> None:
        if not limit > 0:
            raise DuaError(f"the budget must be above 0, not {limit}")
        self.limit = limit
        self.path = Path(record or os.environ.get("DUA_PRIVACY_RECORD") or user_state_path("dua") / "privacy.json")

    def check(self, privacy: Privacy, release: str) -> _Record:
        """The record as it would be after this upload."""
        try:
            record = _Record.model_validate_json(self.path.read_bytes()) if self.path.exists() else _Record()
        except ValidationError as error:
            raise DuaError(
                f"the privacy record {self.path} is damaged; restore it, or delete it to start from 0"
            ) from error
        if record.format_version != _FORMAT_VERSION:
            raise DuaError(f"the privacy record {self.path} has format {record.format_version}; upgrade dua")
        multiplier = None if privacy.epsilon is None else noise_multiplier(privacy.epsilon, privacy.delta)
        now = datetime.now(UTC).isoformat(timespec="seconds")
        entry = _Entry(time=now, release=release, privacy=privacy, noise_multiplier=multiplier)
        record = _Record(uploads=(*record.uploads, entry))
        if record.spent > self.limit + 1e-6:
            raise DuaError(
                f"this upload would bring the privacy spent to epsilon {record.spent:.2f}, past the budget of "
                f"{self.limit:g} (see {self.path}); pass a higher --budget, or --budget inf, to send it anyway"
            )
        return record

    def spend(self, privacy: Privacy, release: str) -> float:
        """Record an upload, and return the epsilon of all so far."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{self.path}.lock"):
            record = self.check(privacy, release)
            write_json(self.path, record)
        return record.spent
