"""From the features of a user's unlabeled images to their upload.

A release is not trusted. Whatever its networks compute, one image moves the vector that gets the noise by no more
than the sensitivity stated here.
"""

import math
import random

import numpy as np
import torch

from dua.base.examples import Examples
from dua.device.noise import add_noise, noise_multiplier
from dua.networks.classifier.runtime import seeded, to_arrays
from dua.networks.ensemble import Ensemble
from dua.networks.importance import ensemble_importance, unit_importance, unit_layout
from dua.networks.release import Release
from dua.protocol.release_file import Method
from dua.protocol.upload import Privacy, Protection, Upload

# An image adds 1 to one count.
COUNT_SENSITIVITY = 1.0
# An image adds a row to the sum, or takes another's place. Rows are non-negative with norm at most 1.
UNIT_SENSITIVITY = math.sqrt(2)


def make_upload(release: Release, pile: Examples | np.ndarray, privacy: Privacy, seed: int | None = None) -> Upload:
    """What the release asks for. `seed` is for simulations: noise that can be redrawn protects nothing."""
    if release.asks == "nothing":
        return Upload(release.fingerprint, {}, None)
    features = pile.inputs if isinstance(pile, Examples) else pile
    source = random.SystemRandom() if seed is None else random.Random(seed)
    # In a batch, an image's rounding errors depend on the other images, and a release could magnify them.
    alone = seed is None
    with seeded(source.getrandbits(64)), torch.no_grad():
        if release.asks == "counts":
            name, values, sensitivity = "counts", task_counts(release, features, alone), COUNT_SENSITIVITY
        else:
            assert release.ensemble
            if privacy.epsilon is None:
                exact = ensemble_importance(release.ensemble, release.importance, pile)
                return Upload(release.fingerprint, to_arrays(exact), None)
            chosen = features[choose_images(_predicted(release.ensemble, features, alone), privacy.per_class, source)]
            total = unit_sum(release.ensemble, chosen, release.importance.method, alone)
            name, values, sensitivity = "units", total, UNIT_SENSITIVITY
    if privacy.epsilon is None:
        return Upload(release.fingerprint, {name: values}, None)
    noise = sensitivity * noise_multiplier(privacy.epsilon, privacy.delta)
    noisy = add_noise(values, noise, seed).astype(np.int64 if name == "counts" else np.float32)
    return Upload(release.fingerprint, {name: noisy}, Protection(privacy=privacy, noise=noise))


def _batches(features: np.ndarray, alone: bool) -> list[np.ndarray]:
    return [image[None].copy() for image in features] if alone and len(features) else [features]


def task_counts(release: Release, features: np.ndarray, alone: bool) -> np.ndarray:
    """How many of the images the router gives to each task and, last, to none."""
    assert release.router
    places = np.concatenate([release.router.place(batch, release.tasks) for batch in _batches(features, alone)])
    return np.bincount(places, minlength=len(release.tasks) + 1)


def _predicted(ensemble: Ensemble, features: np.ndarray, alone: bool) -> np.ndarray:
    head, last = ensemble.all_class_head(), ensemble.experts[-1]
    return np.concatenate([head(last.hidden(batch)).argmax(1).numpy() for batch in _batches(features, alone)])


def choose_images(predicted: np.ndarray, per_class: int, source: random.Random) -> list[int]:
    """At most `per_class` random images of each predicted class, so that favourites do not dominate the sum."""
    chosen = []
    for label in np.unique(predicted):
        members = np.flatnonzero(predicted == label).tolist()
        chosen += source.sample(members, min(per_class, len(members)))
    return chosen


def unit_sum(ensemble: Ensemble, features: np.ndarray, method: Method, alone: bool) -> np.ndarray:
    """The sum of the images' rows of unit importance, each forced to be finite, non-negative and of norm at most 1."""
    total = np.zeros(len(ensemble.experts) * unit_layout(ensemble.experts[0].trunk)[1])
    for batch in _batches(features, alone):
        rows = unit_importance(ensemble.experts, torch.from_numpy(batch), method).numpy()
        rows = np.nan_to_num(rows.reshape(len(batch), len(total))).clip(0, 1)
        total += (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1)).sum(0)
    return total
