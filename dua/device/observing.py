"""Between the networks and the device's mathematics: how a model sees pictures, and what it finally makes of them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dua.base.errors import DuaError
from dua.device.learning.fitting import Reference
from dua.device.learning.rows import ramp, softmax
from dua.device.learning.scoring import personal_scores
from dua.networks.classifier.model import Model, likeness
from dua.protocol.personal import Fit, Seen

_UNLIKE, _ALIKE = 0.1, 0.55  # of the server's typical likeness; unrelated photographs have about 0.3
_LEAST_FAMILIARITY = 1e-4  # so that the classes keep their order


class Judgement(NamedTuple):
    """A score for each of the model's labels, and the chance that a picture shows any of them, as a column."""

    scores: Any
    familiarity: Any


def seen(model: Model, features: np.ndarray) -> Seen:
    """Pictures with these stem features, before anything that the device has learned."""
    hidden = model.hidden(features)
    return Seen(model.points(torch.from_numpy(features), hidden).numpy(), model.scores(hidden).numpy())


def reference_of(model: Model) -> Reference:
    """The server's classes, as this model sees them."""
    if model.calibration is None:
        raise DuaError("this model has no head for all classes, so it cannot learn; give one from `dua merge`")
    centroids, classes = model.calibration.centroids, len(model.classes)
    means, frequencies = model.landmarks[:2] if model.landmarks else (centroids, torch.full((classes,), 1 / classes))
    return Reference(model.classes, means.numpy(), model.scores(centroids).numpy(), frequencies.numpy())


def judge(model: Model, features: np.ndarray) -> Judgement:
    """With all that the device has learned."""
    fit = model.personal.fit if model.personal else None
    return judgement(model, torch.from_numpy(features), model.hidden(features), fit)


def judgement(model: Model, features: Tensor, hidden: Tensor, fit: Fit | None, xp: Any = np) -> Judgement:
    """In NumPy's arrays or, for the export, in PyTorch's. `fit` has the same kind."""
    parts = model.points(features, hidden), model.scores(hidden), _familiarity(model, hidden)
    points, scores, familiarity = parts if xp is torch else (part.numpy() for part in parts)
    if fit:
        scores, resemblance = personal_scores(fit, points, scores, xp)
        familiarity = xp.maximum(familiarity, resemblance)
    return Judgement(scores, familiarity)


def probabilities(judged: Judgement, xp: Any = np) -> Any:
    """The chance of each label. What they lack of 1 is the chance that the picture shows none of them."""
    return softmax(judged.scores, xp) * judged.familiarity.clip(_LEAST_FAMILIARITY, 1.0)


def _familiarity(model: Model, hidden: Tensor) -> Tensor:
    if not (model.landmarks and model.calibration):
        return torch.ones_like(hidden[:, :1])
    if len(model.landmarks.clutter_bias):
        return functional.linear(hidden, model.landmarks.clutter_weight, model.landmarks.clutter_bias).neg().sigmoid()
    relative = likeness(hidden, model.calibration.centroids) / model.calibration.likeness.clamp(min=1e-6)
    return ramp(relative[:, None], _UNLIKE, _ALIKE)
