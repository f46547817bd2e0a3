"""Adapt a model to a user's class frequencies and style, without labels.

Every step adds a linear term to the scores, and is taken only as far as the evidence goes.
Confidence and familiarity are relative to the server's data.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dua.networks.classifier.model import Correction, Model, likeness

_LEAST_FAMILIARITY = 0.6  # below it the images are of something else
_PSEUDO_IMAGES = 0.5  # per class, so that no class is ruled out
_STYLE_WEIGHT, _STYLE_RANK, _STYLE_ROUNDS, _STYLE_IMAGES = 0.12, 128, 4, 4000


def adapt(model: Model, pile: np.ndarray) -> Model:
    """The model with a correction for this pile of stem features, or with none if the pile gives no ground for one."""
    model = replace(model, correction=None)  # adapting twice must not count the evidence twice
    return replace(model, correction=_correction(model, pile))


def _correction(model: Model, features: np.ndarray) -> Correction | None:
    calibration = model.calibration
    if calibration is None or not len(features):
        return None
    distinct = list({hash(row.tobytes()): index for index, row in enumerate(features)}.values())
    hidden = model.hidden(features[distinct])  # copies of one image are no further evidence
    familiarity = float(likeness(hidden, calibration.centroids) / calibration.likeness)
    if familiarity < _LEAST_FAMILIARITY:
        return None
    scores = model.scores(hidden).log_softmax(1)
    images, classes = scores.shape
    confidence = float(scores.exp().amax(1).mean() / calibration.confidence)

    # A balanced pile gains about (classes - 1) / 2 in likelihood by chance. And where the model is
    # unsure, a skew more likely shows its errors than the user's taste.
    bias = (classes * class_frequencies(scores)).log()
    evidence = (float((scores + bias).logsumexp(1).sum()) - (classes - 1)) / images
    bias *= _ramp(evidence, 0, 0.1) * _ramp(confidence, 0.78, 0.88)

    # A style that costs much confidence moves all images the same way. Move them back.
    strange = _ramp(confidence, 0.8, 0.7) * _ramp(images / classes, 3, 6) * _ramp(familiarity, 0.65, 0.75)
    offset = (hidden - scores.exp() @ calibration.centroids).mean(0)
    bias += strange * (model.scores(hidden - offset) - model.scores(hidden)).mean(0)

    # Self-training repays its noise only for a strong model with many images.
    strength = _STYLE_WEIGHT * _ramp(images / classes, 20, 100) * _ramp(float(calibration.confidence), 0.8, 0.9)
    if not strength:
        return Correction(torch.zeros_like(calibration.centroids), bias) if bias.any() else None
    sample = torch.randperm(images)[:_STYLE_IMAGES]
    style = _self_trained_lda(hidden[sample], (scores + bias)[sample], calibration.centroids, strength)
    return Correction(style.weight, style.bias + bias)


def _ramp(value: float, start: float, end: float) -> float:
    return min(1.0, max(0.0, (value - start) / (end - start)))


def class_frequencies(scores: Tensor) -> Tensor:
    """EM on calibrated scores of a balanced model (Saerens, Latinne and Decaestecker, 2002)."""
    frequencies = torch.full_like(scores[0], 1 / scores.shape[1])
    for _ in range(30):
        counts = (scores + frequencies.log()).softmax(1).sum(0) + _PSEUDO_IMAGES
        frequencies = counts / counts.sum()
    return frequencies


def _self_trained_lda(hidden: Tensor, scores: Tensor, centroids: Tensor, strength: float) -> Correction:
    """Linear discriminants of the user's own images under soft labels, in their principal subspace.

    Class c adds strength * (x - mean_c / 2)' within^-1 mean_c to its score, and the labels are then softened anew.
    """
    middle, rank = hidden.mean(0), max(1, min(_STYLE_RANK, len(hidden) // 7, hidden.shape[1]))
    axes = torch.svd_lowrank(hidden - middle, rank, niter=1)[2]
    points, anchors = (hidden - middle) @ axes, (centroids - middle) @ axes
    spread, vote = points.T @ points, torch.zeros_like(scores)
    for _ in range(_STYLE_ROUNDS):
        shares = (scores + vote).softmax(1)
        sums, counts = shares.T @ points, shares.sum(0)[:, None]
        means = (sums + 3 * anchors) / (counts + 3)  # a rare class stays near the server's centroid
        within = (spread - means.T @ sums - sums.T @ means + means.T @ (counts * means)) / len(points)
        within += (0.05 * within.diagonal().mean() + 1e-6) * torch.eye(rank)
        weight = strength * torch.linalg.solve(within, means.T)
        bias = -(means * weight.T).sum(1) / 2
        vote = points @ weight + bias
    return Correction((axes @ weight).T.contiguous(), bias - middle @ axes @ weight)
