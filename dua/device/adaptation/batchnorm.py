"""AdaBN estimates batch-norm statistics on the user's images; AdaBN-S also trains scale and shift with labels."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from dua.base.errors import DuaError
from dua.base.examples import Examples
from dua.base.settings import Training
from dua.networks.classifier.model import Model
from dua.networks.classifier.runtime import running
from dua.networks.training import fit, labelled

_SUPERVISED = Training(optimiser="sgd", schedule="plateau", rate=0.001, batch=30, epochs=5)


def adapt_batch_norm(model: Model, pile: Examples | np.ndarray, supervised: bool) -> Model:
    trunk = copy.deepcopy(model.trunk)
    layers = [layer for layer in trunk.modules() if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)]
    if not layers:
        raise DuaError("AdaBN needs batch norm in the trunk, and this model has none; use the method `unlabeled`")
    if len(pile) < 2:
        raise DuaError("AdaBN needs at least 2 images")
    if supervised:
        if not isinstance(pile, Examples):
            raise DuaError("AdaBN-S needs labelled images")
        data = labelled(pile.among(model.classes))
        network = nn.Sequential(*trunk, copy.deepcopy(model.head)).requires_grad_(False)
        for layer in layers:
            layer.requires_grad_(True)
        fit(network, lambda: data, _SUPERVISED)
        trunk.requires_grad_(True)

    features = torch.from_numpy(pile.inputs if isinstance(pile, Examples) else pile)
    with running(trunk) as device, torch.no_grad():
        for layer in layers:
            layer.reset_running_stats()
            layer.train().momentum = None  # a plain mean over batches
        for batch in torch.randperm(len(features)).tensor_split(max(1, len(features) // _SUPERVISED.batch)):
            trunk(features[batch].to(device))
    return replace(model, trunk=trunk, correction=None)
