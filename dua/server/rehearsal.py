"""Retrain the all-class head on a merged, frozen trunk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from dua.base.examples import Examples, union
from dua.base.settings import HeadTraining, Training
from dua.networks.classifier.heads import CONFIGS, Head
from dua.networks.classifier.model import Calibration, Model, likeness
from dua.networks.classifier.runtime import seeded
from dua.networks.release import Release
from dua.networks.training import Labelled, fit, labelled
from dua.server.memory import Memory

_LEAST_DRAWS = 100  # per class
_REPLAY_OPTIMISM = 0.6  # real validation images, digits and scenes alike, want this much of the scale that replay does
_SCALES = torch.logspace(-1, 1, 21, base=3)


@dataclass(frozen=True)
class Rehearsal:
    """The features on which heads are fitted. One rehearsal serves all users."""

    train: Labelled
    validation: Labelled
    replayed: bool

    @classmethod
    def from_memory(cls, memory: Memory, classes: Sequence[str], draws: int, seed: int) -> Self:
        each = max(_LEAST_DRAWS, draws // len(classes))
        with seeded(seed, "rehearsal"):
            return cls(labelled(memory.draw(classes, each)), labelled(memory.draw(classes, each // 5)), True)

    @classmethod
    def from_tasks(cls, tasks: Sequence[dict[str, Examples]], classes: Sequence[str]) -> Self:
        train, validation = (union([task[part] for task in tasks]).among(classes) for part in ("train", "validation"))
        return cls(labelled(train), labelled(validation), False)


def retrain_head(
    merged: Model, release: Release, rehearsal: Rehearsal, settings: HeadTraining, seed: int, every: bool = False
) -> tuple[Model, dict[int, Head]]:
    """The model under the head that `settings.config` asks for, and all heads trained: all six if `every`."""
    train = merged.hidden(rehearsal.train[0]), rehearsal.train[1]
    hidden, labels = merged.hidden(rehearsal.validation[0]), rehearsal.validation[1]
    training = Training(
        schedule="linear" if rehearsal.replayed else "plateau",
        **settings.model_dump(include={"epochs", "rate", "batch", "smoothing"}),
    )
    heads: dict[int, Head] = {}
    for config in CONFIGS if every or settings.config == "best" else (settings.config,):
        heads[config] = release.all_class_head() if config == 4 else release.stacked_head(config)
        with seeded(seed, "head"):
            validation = None if rehearsal.replayed else (hidden, labels)
            fit(nn.Sequential(nn.Identity(), heads[config]), lambda: train, training, validation)
    with torch.no_grad():
        if settings.config == "best":
            head = max(heads.values(), key=lambda head: int((head(hidden).argmax(1) == labels).sum()))
        else:
            head = heads[settings.config]
        calibration = _calibrate(head(hidden), hidden, labels, _REPLAY_OPTIMISM if rehearsal.replayed else 1)
    return replace(merged, head=head, calibration=calibration), heads


def _calibrate(outputs: Tensor, hidden: Tensor, labels: Tensor, caution: float) -> Calibration:
    scale = caution * min(_SCALES, key=lambda scale: float(functional.cross_entropy(scale * outputs, labels)))
    members = functional.one_hot(labels, outputs.shape[1]).T.float()
    centroids = members @ hidden / members.sum(1, keepdim=True).clamp(min=1)
    return Calibration(scale, centroids, (scale * outputs).softmax(1).amax(1).mean(), likeness(hidden, centroids))
