"""The part of a release that devices receive."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from dua.base import tensorfile
from dua.base.errors import full_package
from dua.base.tensorfile import Arrays, blaming, expect, floats, layout_of, prefixed, under
from dua.inference.stem import Stem
from dua.protocol.model_file import Tasks
from dua.protocol.release_file import Importance, ReleaseHeader, Request, all_classes, device_file
from dua.protocol.router import Router


@dataclass(frozen=True)
class Release:
    """The frozen stem and, if counts are asked for, a router. `dua.networks` has the kind that holds experts."""

    stem: Stem
    tasks: Tasks
    asks: Request
    importance: Importance
    router: Router | None = None
    fingerprint: str = "0" * 64

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes of all tasks."""
        return all_classes(self.tasks.values())

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """Read a release, or only its `device` part, and check every tensor's shape and type against the header."""
        release = cls.load_unbuilt(folder)
        release.stem.check()
        return release

    @classmethod
    def load_unbuilt(cls, folder: Path | str) -> Self:
        """Like `load`, but without a trial run of the stem."""
        path = device_file(Path(folder))
        header, arrays = tensorfile.load(path, ReleaseHeader)
        with blaming(path):
            return cls._take(header, arrays, path)

    @classmethod
    def _take(cls, header: ReleaseHeader, arrays: Arrays, path: Path) -> Any:
        if header.program and not header.experts:
            return cls._around(Stem.take(header, arrays, path), header, arrays)
        with full_package(
            f"{path} is of format 1, asks for importance or has a backbone that only PyTorch runs, so it"
        ):
            from dua.networks.release import Release as WithExperts
        return WithExperts._take(header, arrays, path)

    @classmethod
    def _around(cls, stem: Stem, header: ReleaseHeader, arrays: Arrays) -> Self:
        """`arrays` must hold the router and nothing else."""
        rows = sum(map(len, header.tasks.values()))
        matrix = rows, stem.backbone_width
        routing = floats(weight=matrix, bias=(rows,), means=matrix, reach=(rows,)) if header.asks == "counts" else {}
        expect(layout_of(arrays), prefixed("router", routing))
        router = Router(**under("router", arrays)) if routing else None
        return cls(stem, header.tasks, header.asks, header.importance, router, header.fingerprint)
