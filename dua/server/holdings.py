"""The part of a release that stays on the server: class statistics and the server's own importance."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import torch
from torch import Tensor

from dua.base import files
from dua.base.errors import DuaError
from dua.base.examples import Examples, union
from dua.base.seeds import rng
from dua.base.settings import Importance
from dua.networks.classifier.model import Model
from dua.networks.classifier.runtime import State, seeded, to_arrays, to_state
from dua.networks.importance import release_importance, unit_importance
from dua.networks.release import Release
from dua.server.memory import Memory

_DIRECTIONS, _PRIOR_IMAGES = 32, 1000


class UnitPrior(NamedTuple):
    """What the server expects of a protected upload: an image's mean vector, and how vectors vary."""

    mean: Tensor
    directions: Tensor
    variances: Tensor


@dataclass(frozen=True)
class ServerRelease:
    device: Release
    importance: State
    prior: UnitPrior
    sharpness: float
    memory: Memory | None

    @classmethod
    def build(
        cls,
        experts: Sequence[Model],
        past: Memory | Sequence[Examples],
        importance: Importance,
        sharpness: float,
        seed: int,
    ) -> Self:
        """`past` is the statistics or, as in the thesis, each task's stored features."""
        release, most = Release(tuple(experts), importance), importance.server_images
        with seeded(seed, "release"):
            if isinstance(past, Memory):
                images = past.draw(release.classes, max(2, most // len(release.classes)))
            else:
                images = union([task.sample(most // len(past) + 1, rng(seed, *task.classes)) for task in past])
            images = images.sample(len(images), rng(seed, "release"))
            rows = unit_importance(experts, torch.from_numpy(images.inputs[:_PRIOR_IMAGES]), importance.method).float()
            _, strengths, directions = torch.svd_lowrank(rows - rows.mean(0), min(_DIRECTIONS, *rows.shape))
            prior = UnitPrior(rows.mean(0), directions.T.contiguous(), strengths.square() / len(rows))
            memory = past if isinstance(past, Memory) else None
            return cls(release, release_importance(release, images), prior, sharpness, memory)

    def save(self, folder: Path) -> None:
        self.device.save(folder)
        arrays = files.prefixed("weights", self.importance) | files.prefixed("prior", self.prior._asdict())
        header = {"release": self.device.fingerprint, "sharpness": self.sharpness, "statistics": bool(self.memory)}
        files.save(folder / files.SERVER_IMPORTANCE, "importance", to_arrays(arrays), **header)
        if self.memory:
            self.memory.save(folder / files.STATISTICS)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        folder, release = Path(folder), Release.load(folder)
        if not (folder / files.SERVER_IMPORTANCE).is_file():
            raise DuaError(f"{folder} is only the devices' part; give the release that has device/ and server/")
        arrays, header = files.load(folder / files.SERVER_IMPORTANCE, "importance")
        if header["release"] != release.fingerprint:
            raise DuaError(f"device/ and server/ in {folder} are from different releases; copy the release again")
        state, memory = to_state(arrays), Memory.load(folder / files.STATISTICS) if header["statistics"] else None
        prior = UnitPrior(**files.under("prior", state))
        return cls(release, files.under("weights", state), prior, header["sharpness"], memory)
