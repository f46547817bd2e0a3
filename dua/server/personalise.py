"""From an upload to that user's model."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from dua.base.settings import HeadTraining
from dua.networks.classifier.model import Model
from dua.protocol.upload import Upload
from dua.server.holdings import ServerRelease
from dua.server.rehearsal import Rehearsal, retrain_head
from dua.server.rules.by_importance import expert_weights, merged_model


@dataclass(frozen=True)
class Server:
    """A release, made ready to serve any number of users."""

    release: ServerRelease
    rehearsal: Rehearsal | None
    head: HeadTraining
    seed: int

    @classmethod
    def of(cls, release: ServerRelease, head: HeadTraining | None = None, seed: int = 0) -> Self:
        head, memory = head or HeadTraining(), release.memory
        rehearsal = Rehearsal.from_memory(memory, release.device.classes, head.draws, seed) if memory else None
        return cls(release, rehearsal, head, seed)

    @cached_property
    def fingerprint(self) -> str:
        """Of all that a model depends on besides its upload."""
        release = self.release
        digest = hashlib.sha256(repr((release.device.fingerprint, release.sharpness, self.head, self.seed)).encode())
        for tensor in (*release.prior, *(self.rehearsal.train if self.rehearsal else ())):
            digest.update(tensor.numpy().tobytes())
        return digest.hexdigest()

    def with_head(self, merged: Model) -> Model:
        """With nothing to rehearse, the model keeps its stacked heads."""
        if self.rehearsal is None:
            return merged
        return retrain_head(merged, self.release.device, self.rehearsal, self.head, self.seed)[0]

    def personalise(self, upload: Upload | None) -> Model:
        return self.with_head(merged_model(self.release, expert_weights(self.release, upload)))
