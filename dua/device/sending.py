"""From a user's unlabeled features to their upload."""

import random

import numpy as np
import torch

from dua.base.examples import Examples
from dua.base.settings import Privacy
from dua.device.privacy import SENSITIVITY, add_noise, choose_images, noise_multiplier
from dua.networks.classifier.runtime import seeded
from dua.networks.importance import release_importance, unit_importance
from dua.networks.release import Release
from dua.protocol.upload import Protection, Upload


def make_upload(release: Release, pile: Examples | np.ndarray, privacy: Privacy, seed: int | None = None) -> Upload:
    """Noise comes from the operating system. `seed` is for simulations: noise that can be redrawn protects nothing."""
    source = random.SystemRandom() if seed is None else random.Random(seed)
    with seeded(source.getrandbits(64)), torch.no_grad():
        if privacy.epsilon is None:
            return Upload(release.fingerprint, release_importance(release, pile), None)
        features = torch.from_numpy(pile.inputs if isinstance(pile, Examples) else pile)
        predicted = release.all_class_head()(release.experts[-1].hidden(features)).argmax(1).numpy()
        chosen = features[choose_images(predicted, privacy.per_class, source)]
        total = unit_importance(release.experts, chosen, release.importance.method).sum(0).numpy()
    noise = SENSITIVITY * noise_multiplier(privacy.epsilon, privacy.delta)
    values = {"units": torch.from_numpy(add_noise(total, noise, source))}
    return Upload(release.fingerprint, values, Protection(privacy=privacy, noise=noise))
