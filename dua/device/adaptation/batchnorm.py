"""AdaBN estimates batch-norm statistics on the user's images; AdaBN-S also trains scale and shift with labels."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from dua.base.errors import DuaError
from dua.base.examples import Examples
from dua.device.teaching import teach_again
from dua.networks.classifier.model import Model
from dua.networks.classifier.runtime import running
from dua.networks.training import Training, fit, labelled

_SUPERVISED = Training(optimiser="sgd", schedule="plateau", rate=0.001, batch=30, epochs=5)


def _copy_of_trunk(model: Model, images: int) -> tuple[nn.Sequential, list[nn.BatchNorm1d | nn.BatchNorm2d]]:
    trunk = copy.deepcopy(model.trunk)
    layers = [layer for layer in trunk.modules() if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)]
    if not layers:
        raise DuaError("AdaBN needs batch norm in the trunk, and this model has none; use the method `unlabeled`")
    if images < 2:
        raise DuaError("AdaBN needs at least 2 images")
    return trunk, layers


def estimate(model: Model, pile: np.ndarray) -> Model:
    """AdaBN: each layer's mean and variance become the pile's."""
    (trunk, layers), features = _copy_of_trunk(model, len(pile)), torch.from_numpy(pile)
    with running(trunk) as device, torch.no_grad():
        for layer in layers:
            layer.reset_running_stats()
            layer.train().momentum = None  # a plain mean over batches
        for batch in torch.randperm(len(features)).tensor_split(max(1, len(features) // _SUPERVISED.batch)):
            trunk(features[batch].to(device))
    return teach_again(replace(model, trunk=trunk, correction=None, personal=None), model)


def train_and_estimate(model: Model, pile: Examples) -> Model:
    """AdaBN-S: train each layer's scale and shift on the labelled pile, then `estimate`."""
    (trunk, layers), data = _copy_of_trunk(model, len(pile)), labelled(pile.among(model.classes))
    network = nn.Sequential(*trunk, copy.deepcopy(model.head)).requires_grad_(False)
    for layer in layers:
        layer.requires_grad_(True)
    fit(network, lambda: data, _SUPERVISED)
    return estimate(replace(model, trunk=trunk.requires_grad_(True)), pile.inputs)
