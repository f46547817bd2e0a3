"""The part of a release that devices receive."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from dua.base import tensorfile
from dua.base.tensorfile import Arrays, blaming, expect, floats, layout_of, prefixed, under
from dua.networks.classifier.stem import Stem
from dua.networks.ensemble import Ensemble
from dua.protocol.model_file import Tasks
from dua.protocol.release_file import DEVICE_FILE, Importance, ReleaseHeader, Request, all_classes, device_file
from dua.protocol.router import Router


@dataclass(frozen=True)
class Release:
    """The frozen stem, and no more than its request needs: a router for counts, or the experts for importance."""

    stem: Stem
    tasks: Tasks
    asks: Request
    importance: Importance
    router: Router | None = None
    ensemble: Ensemble | None = None
    fingerprint: str = "0" * 64

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of all tasks."""
        return all_classes(self.tasks.values())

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
    def load(cls, folder: Path | str) -> Self:
        """Read a release, or only its `device` part, and check every tensor's shape and type against the header."""
        release = cls.load_unbuilt(folder)
        release.stem.check()
        return release

    @classmethod
    def load_unbuilt(cls, folder: Path | str) -> Self:
        """Like `load`, but the stem's shapes are checked on its first use. Building a backbone takes seconds."""
        path = device_file(Path(folder))
        header, arrays = tensorfile.load(path, ReleaseHeader)
        with blaming(path):
            stem, rows = Stem.take(header, arrays, path), sum(map(len, header.tasks.values()))
            ensemble = Ensemble.take(stem, header.tasks, header.experts, arrays) if header.experts else None
            matrix, asked = (rows, stem.backbone_width), header.asks == "counts"
            routing = floats(weight=matrix, bias=(rows,), means=matrix, reach=(rows,)) if asked else {}
            expect(layout_of(arrays), prefixed("router", routing))
        router = Router(**under("router", arrays)) if routing else None
        return cls(stem, header.tasks, header.asks, header.importance, router, ensemble, header.fingerprint)
