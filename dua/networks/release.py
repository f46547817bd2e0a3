"""The devices' part of a release, as the server writes it and as the thesis's upload needs it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from dua.base import tensorfile
from dua.base.tensorfile import Arrays, prefixed
from dua.inference import release as stored
from dua.networks.classifier.stem import Stem
from dua.networks.ensemble import Ensemble
from dua.protocol.release_file import DEVICE_FILE, ReleaseHeader


@dataclass(frozen=True)
class Release(stored.Release):
    """It holds no more than its request needs, so the experts only if it asks for importance."""

    stem: Stem
    ensemble: Ensemble | None = None

    def _contents(self) -> tuple[ReleaseHeader, Arrays]:
        header = ReleaseHeader(
            **dict(self.stem.facts()),
            fingerprint=self.fingerprint,
            classes=self.classes,
            tasks=self.tasks,
            asks=self.asks,
            experts=self.ensemble.knowledge() if self.ensemble else (),
            importance=self.importance,
        )
        router = prefixed("router", self.router._asdict()) if self.router else {}
        return header, self.stem.arrays() | router | (self.ensemble.arrays() if self.ensemble else {})

    def issued(self) -> Self:
        """With the fingerprint of its contents, by which uploads name it."""
        header, arrays = self._contents()
        return replace(self, fingerprint=tensorfile.digest(header.model_dump(exclude={"fingerprint"}), arrays))

    def save(self, folder: Path) -> None:
        """Write `device/` in this folder."""
        tensorfile.save(folder / DEVICE_FILE, *self._contents())

    @classmethod
    def _take(cls, header: ReleaseHeader, arrays: Arrays, path: Path) -> Self:
        stem = Stem.take(header, arrays, path)
        ensemble = Ensemble.take(stem, header.tasks, header.experts, arrays) if header.experts else None
        return replace(cls._around(stem, header, arrays), ensemble=ensemble)
