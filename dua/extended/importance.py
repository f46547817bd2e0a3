"""The upload of importance: exact for each weight, as in the thesis, or bounded for each unit, ready for noise."""

import math
import random

import numpy as np
import torch

from dua.base.examples import Examples
from dua.base.tensorfile import Arrays
from dua.inference import release as stored
from dua.networks.classifier.runtime import seeded, to_arrays
from dua.networks.ensemble import Ensemble
from dua.networks.importance import ensemble_importance, unit_importance, unit_layout
from dua.networks.release import Release
from dua.protocol.release_file import Method

# An image adds a row to the sum, or takes another's place. Rows are non-negative with norm at most 1.
UNIT_SENSITIVITY = math.sqrt(2)


def _experts(release: stored.Release) -> Ensemble:
    assert isinstance(release, Release)
    assert release.ensemble
    return release.ensemble


def exact_importance(release: stored.Release, pile: Examples | np.ndarray, source: random.Random) -> Arrays:
    """Each weight's importance in each expert."""
    with seeded(source.getrandbits(64)), torch.no_grad():
        return to_arrays(ensemble_importance(_experts(release), release.importance, pile))


def bounded_importance(
    release: stored.Release, batches: list[np.ndarray], per_class: int, source: random.Random
) -> np.ndarray:
    """`unit_sum` over a few images of each predicted class. Images stay apart if their `batches` have one each."""
    ensemble = _experts(release)
    with seeded(source.getrandbits(64)), torch.no_grad():
        head, last = ensemble.all_class_head(), ensemble.experts[-1]
        predicted = np.concatenate([head(last.hidden(batch)).argmax(1).numpy() for batch in batches])
        chosen = choose_images(predicted, per_class, source)
        kept = [batches[index] for index in chosen] if len(batches) > 1 else [batches[0][chosen]]
        return unit_sum(ensemble, kept, release.importance.method)


def choose_images(predicted: np.ndarray, per_class: int, source: random.Random) -> list[int]:
    """At most `per_class` random images of each predicted class, so that favourites do not dominate the sum."""
    chosen = []
    for label in np.unique(predicted):
        members = np.flatnonzero(predicted == label).tolist()
        chosen += source.sample(members, min(per_class, len(members)))
    return chosen


def unit_sum(ensemble: Ensemble, batches: list[np.ndarray], method: Method) -> np.ndarray:
    """The sum of the images' rows of unit importance, each forced to be finite, non-negative and of norm at most 1."""
    total = np.zeros(len(ensemble.experts) * unit_layout(ensemble.experts[0].trunk)[1])
    for batch in batches:
        rows = unit_importance(ensemble.experts, torch.from_numpy(batch), method).numpy()
        rows = np.nan_to_num(rows.reshape(len(batch), len(total))).clip(0, 1)
        total += (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1)).sum(0)
    return total
