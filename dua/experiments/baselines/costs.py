"""What each method of the comparison asks of a device."""

import time
from collections.abc import Sequence

import numpy as np

from dua.base.examples import Examples
from dua.device.adaptation import adapt_model, method_named
from dua.device.sending import make_upload
from dua.experiments.results import Needs
from dua.networks.classifier.model import Model
from dua.networks.classifier.stem import Stem
from dua.networks.release import Release
from dua.protocol.upload import Privacy


def stem_seconds(stem: Stem, images: float) -> float:
    """Devices compute their features too; the pipeline has them cached."""
    pixels = np.zeros((32, *stem.architecture.preprocessing.shape), np.uint8)
    stem.encode(pixels[:1])
    started = time.perf_counter()
    stem.encode(pixels)
    return (time.perf_counter() - started) * images / len(pixels)


def dua_needs(release: Release, model: Model, piles: Sequence[Examples], privacy: Privacy, adaptation: str) -> Needs:
    """The time to make an upload and to adapt a model like this one, as the mean over these piles of features."""
    sent = len(make_upload(release, piles[0][:1], privacy, 0).to_bytes())  # also keeps imports out of the time
    started = time.perf_counter()
    for pile in piles:
        make_upload(release, pile, privacy)
        adapt_model(model, pile, adaptation)
    passes = 2 if model.stem.specialised else 1  # the personal backbone is not the one that made the upload
    seconds = time.perf_counter() - started + stem_seconds(release.stem, passes * sum(map(len, piles)))
    return Needs(labels=method_named(adaptation).needs_labels, rounds=1, seconds=seconds / len(piles), bytes=sent)
