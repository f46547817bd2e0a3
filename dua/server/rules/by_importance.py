"""Merge experts for one user: sum_t(omega_t^s * w_t) / sum_t(omega_t^s), with sharpness s = 1 in the thesis."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dua.base.files import under
from dua.networks.averaging import Weight, weighted_mean
from dua.networks.classifier.model import Model
from dua.networks.classifier.runtime import State
from dua.networks.importance import unit_layout
from dua.protocol.upload import Upload
from dua.server.holdings import ServerRelease, UnitPrior

_USER_SPREAD = 0.1  # users are taken to differ as much as means of ten images do
_MOST_CHANGE = 2  # no protected upload moves an importance by more than this factor


def denoise(noisy_sum: Tensor, noise: float, prior: UnitPrior) -> Tensor:
    """The posterior mean of a user's unit importance. With few images it approaches the server's own."""
    mean, directions, variances = (part.double() for part in prior)
    noisy_sum, variances = noisy_sum.double(), _USER_SPREAD * variances
    images = (noisy_sum @ mean / mean.square().sum().clamp(min=1e-12)).clamp(min=0)  # no count is sent
    gain = images * variances / (images**2 * variances + max(noise, 1e-6) ** 2)
    estimate = mean + (gain * (directions @ (noisy_sum - images * mean))) @ directions
    return estimate.clamp(mean / _MOST_CHANGE, mean * _MOST_CHANGE)


def expert_weights(release: ServerRelease, upload: Upload | None) -> list[State]:
    """Each expert's weight in the merge, by the user's importance or, without an upload, the server's."""
    experts = release.device.experts
    if upload and upload.protection:
        units = denoise(upload.values["units"], upload.protection.noise, release.prior).view(len(experts), -1)
        layout, _ = unit_layout(experts[0].trunk)
        shapes = {
            name: (-1,) + (1,) * (p.dim() - 1) if p.dim() else () for name, p in experts[0].trunk.named_parameters()
        }
        importance = [{name: row[units].view(shapes[name]) for name, units in layout.items()} for row in units]
    else:
        importance = [under(str(i), upload.values if upload else release.importance) for i in range(len(experts))]
    if release.sharpness == 1:
        return importance
    return [{name: value.double() ** release.sharpness for name, value in state.items()} for state in importance]


def merged_model(release: ServerRelease, weights: Sequence[Weight]) -> Model:
    """The merge of the first `len(weights)` experts, under all experts' heads stacked. Equal weights give mean-IMM."""
    device = release.device
    with torch.no_grad():
        state = weighted_mean((e.trunk.state_dict(), w) for e, w in zip(device.experts, weights, strict=False))
    origin = {"release": device.fingerprint}
    return Model(
        device.stem, device.stem.trunk(state), device.stacked_head(), device.classes, device.tasks, origin=origin
    )


def chosen_weights(release: ServerRelease, upload: Upload, choice: str) -> Sequence[Weight]:
    """By the `user`'s importance, or a control: the `server`'s, or the plain `mean`."""
    if choice == "mean":
        return [1.0] * len(release.device.experts)
    return expert_weights(release, upload if choice == "user" else None)
