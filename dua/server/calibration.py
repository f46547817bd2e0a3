"""Scale a head's outputs so that their softmax is the chance of being right."""

import torch
from torch import Tensor
from torch.nn import functional

from dua.protocol.calibration import Calibration, likeness

_REPLAY_OPTIMISM = 0.6  # real validation images, digits and scenes alike, want this much of the scale that replay does
_SCALES = torch.logspace(-1, 1, 21, base=3)


def calibrate(outputs: Tensor, hidden: Tensor, labels: Tensor, replayed: bool) -> Calibration:
    """The scale with the least cross-entropy, and how the model sees these features, which are real or `replayed`."""
    best = min(_SCALES, key=lambda scale: float(functional.cross_entropy(scale * outputs, labels)))
    scale = best * (_REPLAY_OPTIMISM if replayed else 1)
    centroids, confidence = class_means(hidden, labels, outputs.shape[1]), (scale * outputs).softmax(1).amax(1).mean()
    typical = likeness(hidden, centroids, torch).median()
    return Calibration(*(part.numpy() for part in (scale, centroids, confidence, typical)))


def class_means(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    """One row for each class."""
    members = functional.one_hot(labels, classes).T.float()
    return members @ features / members.sum(1, keepdim=True).clamp(min=1)
