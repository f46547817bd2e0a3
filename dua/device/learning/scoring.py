"""From the server's scores for a picture to the user's."""

from typing import Any

import numpy as np

from dua.base.rows import centred, highest, ramp, unit
from dua.device.learning.lessons import nearness
from dua.protocol.personal import Fit

_UNLIKE, _ALIKE = 0.45, 0.8  # of the typical cosine between the user's pictures and their class means
_NEW_SLOPE = 20.0  # a tenth in cosine is worth 2 in score
_SAME_PICTURE, _RECALL = 0.985, 40.0  # a lesson itself always gets its label


def personal_scores(fit: Fit, points: Any, scores: Any, xp: Any = np) -> tuple[Any, Any]:
    """The scores of all classes, and how much each picture resembles the user's, from 0 to 1.

    With u the picture's direction from the user's centre, a class of the server gets
        prior + scale * (score + resemblance * (u weight + bias) + nearness(u, lessons) pushes),
    so pictures unlike the user's keep the server's scores. A new class wins where the picture's cosine with its mean
    passes both its bar and the cosine with any other class's mean.
    """
    direction, outward = unit(points - fit.centre), unit(points - fit.origin)
    resemblance, new = 0 * highest(scores, xp), len(fit.bars)
    if len(fit.own):
        resemblance = ramp(highest(outward @ fit.own.T, xp) / fit.typical, _UNLIKE, _ALIKE)
    scores = centred(scores) + resemblance * (direction @ fit.weight + fit.bias)
    if not len(fit.examples):
        return fit.scale * scores + fit.prior, resemblance
    cosines = direction @ fit.examples.T
    scores = fit.scale * (scores + nearness(cosines, xp) @ fit.pushes) + fit.prior
    if new:
        lead = outward @ fit.own[:new].T - xp.maximum(highest(outward @ fit.rivals.T, xp), fit.bars)
        scores = xp.concatenate([scores, highest(scores, xp) + _NEW_SLOPE * lead], axis=1)
    recalled = ramp(cosines, _SAME_PICTURE, 1) * (cosines >= highest(cosines, xp))
    return scores + _RECALL * recalled @ fit.answers, xp.maximum(resemblance, highest(recalled, xp))
