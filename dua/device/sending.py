"""From the features of a user's unlabeled images to their upload.

A release is not trusted. Whatever its networks compute, one image moves the vector that gets the noise by no more
than the stated sensitivity.
"""

import random

import numpy as np

from dua.base.examples import Examples
from dua.device.noise import add_noise, noise_multiplier
from dua.inference.release import Release
from dua.protocol.upload import Privacy, Protection, Upload

# An image adds 1 to one count.
COUNT_SENSITIVITY = 1.0


def make_upload(release: Release, pile: Examples | np.ndarray, privacy: Privacy, seed: int | None = None) -> Upload:
    """What the release asks for. `seed` is for simulations: noise that can be redrawn protects nothing."""
    if release.asks == "nothing":
        return Upload(release.fingerprint, {}, None)
    features = pile.inputs if isinstance(pile, Examples) else pile
    # In a batch, an image's rounding errors depend on the other images, and a release could magnify them.
    batches = [image[None].copy() for image in features] if seed is None and len(features) else [features]
    if release.asks == "counts":
        name, values, sensitivity = "counts", task_counts(release, batches), COUNT_SENSITIVITY
    else:  # only the full package opens such a release
        from dua.extended import importance

        source = random.SystemRandom() if seed is None else random.Random(seed)
        if privacy.epsilon is None:
            return Upload(release.fingerprint, importance.exact_importance(release, pile, source), None)
        name, sensitivity = "units", importance.UNIT_SENSITIVITY
        values = importance.bounded_importance(release, batches, privacy.per_class, source)
    if privacy.epsilon is None:
        return Upload(release.fingerprint, {name: values}, None)
    noise = sensitivity * noise_multiplier(privacy.epsilon, privacy.delta)
    noisy = add_noise(values, noise, seed).astype(np.int64 if name == "counts" else np.float32)
    return Upload(release.fingerprint, {name: noisy}, Protection(privacy=privacy, noise=noise))


def task_counts(release: Release, batches: list[np.ndarray]) -> np.ndarray:
    """How many of the images the router gives to each task and, last, to none."""
    assert release.router
    places = np.concatenate([release.router.place(batch, release.tasks) for batch in batches])
    return np.bincount(places, minlength=len(release.tasks) + 1)
