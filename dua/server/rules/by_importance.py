"""The thesis's merge, weight by weight: sum_t(omega_t^s * w_t) / sum_t(omega_t^s), with its sharpness s = 1."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dua.base.tensorfile import under
from dua.networks.averaging import Weight, weighted_mean
from dua.networks.classifier.model import Model
from dua.networks.classifier.runtime import State, to_state
from dua.networks.ensemble import Ensemble
from dua.networks.importance import unit_layout
from dua.protocol.upload import Upload
from dua.server.holdings import ServerRelease, UnitPrior

_USER_SPREAD = 0.1  # users are taken to differ as much as means of ten images do
_MOST_CHANGE = 2  # no protected upload moves an importance by more than this factor


def merge(release: ServerRelease, upload: Upload | None) -> Model:
    """All experts merged, under their heads stacked."""
    return merged_model(release.ensemble, expert_weights(release, upload))


def denoise(noisy_sum: Tensor, noise: float, prior: UnitPrior) -> Tensor:
    """The posterior mean of a user's unit importance. With few images it approaches the server's own.

    Along each of the prior's directions, of variance v, it is mean + n v / (n^2 v + noise^2) * (sum - n mean).
    """
    mean, directions, variances = (part.double() for part in prior)
    noisy_sum, variances = noisy_sum.double(), _USER_SPREAD * variances
    images = (noisy_sum @ mean / mean.square().sum().clamp(min=1e-12)).clamp(min=0)  # n: no count is sent
    gain = images * variances / (images**2 * variances + max(noise, 1e-6) ** 2)
    estimate = mean + (gain * (directions @ (noisy_sum - images * mean))) @ directions
    return estimate.clamp(mean / _MOST_CHANGE, mean * _MOST_CHANGE)


def expert_weights(release: ServerRelease, upload: Upload | None) -> Sequence[Weight]:
    """Each expert's weight in the merge, by the user's importance or, without an upload, the server's."""
    experts, settings = release.ensemble.experts, release.serving.merge
    if settings.weights == "mean":
        return [1.0] * len(experts)
    values = to_state(upload.values) if upload and upload.values else release.importance
    importance: list[State]
    if upload and upload.protection:
        units = denoise(values["units"], upload.protection.noise, release.prior).view(len(experts), -1)
        layout, _ = unit_layout(experts[0].trunk)
        shapes = {
            name: (-1,) + (1,) * (p.dim() - 1) if p.dim() else () for name, p in experts[0].trunk.named_parameters()
        }
        importance = [{name: row[units].view(shapes[name]) for name, units in layout.items()} for row in units]
    else:
        importance = [under(index, values) for index in range(len(experts))]
    if settings.sharpness == 1:
        return importance
    return [{name: value.double() ** settings.sharpness for name, value in state.items()} for state in importance]


def merged_model(ensemble: Ensemble, weights: Sequence[Weight]) -> Model:
    """The merge of the first `len(weights)` experts, under all experts' heads stacked. Equal weights give mean-IMM."""
    with torch.no_grad():
        state = weighted_mean((e.trunk.state_dict(), w) for e, w in zip(ensemble.experts, weights, strict=False))
    return Model(ensemble.stem, ensemble.stem.trunk(state), ensemble.stacked_head(), ensemble.classes, ensemble.tasks)
