"""How much each trunk weight matters to unlabeled images.

MAS:    mean over images of |d ||outputs||^2 / dw|.
Fisher: mean over images of (d log p(y) / dw)^2, with y drawn from the model.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dua.base.examples import Examples
from dua.base.progress import progress
from dua.base.tensorfile import prefixed
from dua.networks.classifier.model import Model
from dua.networks.classifier.runtime import State, batch_size, running
from dua.networks.ensemble import Ensemble
from dua.networks.gradients import Factors, group_gradients, units_of
from dua.protocol.release_file import Importance, Method

_TILE = 2**19  # numbers in a block of per-image gradients; it should fit the processor's cache


def weight_importance(expert: Model, features: Tensor, method: Method, batch: int = 1) -> State:
    """One number per trunk weight. MAS sums gradients over `batch` images before taking their magnitude."""
    totals: State = {}
    for name, _, factors in _gradients(expert, features, method, batch if method == "mas" else 1):
        left, right = factors
        if right is None:
            total = _magnitude(left, method).sum(0)
        elif left.shape[2] == 1:  # the magnitude of an outer product is the outer product of magnitudes
            total = _magnitude(left[..., 0], method).T @ _magnitude(right[:, 0], method)
        else:
            total = left.new_zeros(left.shape[1], right.shape[2])
            for _, units, tile in _tiles(left, right, method):
                total[units] += tile.sum(0)
        totals[name] = totals[name].add_(total) if name in totals else total
    return {
        name: totals[name].cpu().view_as(parameter) / len(features) if totals else torch.zeros_like(parameter)
        for name, parameter in expert.trunk.named_parameters()
    }


def ensemble_importance(ensemble: Ensemble, settings: Importance, images: Examples | np.ndarray) -> State:
    """Every expert's `weight_importance`. Labels, if given, only hand each expert its own task's images."""
    values = State()
    for index, (expert, classes) in enumerate(zip(ensemble.experts, ensemble.tasks.values(), strict=True)):
        if isinstance(images, Examples):
            features = (images.among(classes) if settings.by_task else images).inputs
        else:
            features = images
        importance = weight_importance(expert, torch.from_numpy(features), settings.method, settings.batch)
        values |= prefixed(index, importance)
    return values


def unit_layout(trunk: nn.Module) -> tuple[dict[str, slice], int]:
    """Where each parameter's units lie in an expert's vector, and its length. A bias shares its weight's units."""
    layout: dict[str, slice] = {}
    parameters, length = dict(trunk.named_parameters()), 0
    for name, parameter in parameters.items():
        sibling = name.removesuffix("bias") + "weight"
        if sibling in layout and units_of(parameters[sibling]) == units_of(parameter):
            layout[name] = layout[sibling]
        else:
            layout[name] = slice(length, length + units_of(parameter))
            length += units_of(parameter)
    return layout, length


def unit_importance(experts: Sequence[Model], features: Tensor, method: Method) -> Tensor:
    """One row per image: its importance summed over each unit's weights, over all experts, scaled to norm 1."""
    layout, length = unit_layout(experts[0].trunk)
    rows = torch.zeros(len(features), len(experts), length, dtype=torch.float64)
    for index, expert in enumerate(experts):
        for name, images, (left, right) in _gradients(expert, features, method, 1):
            if right is None:
                total = _magnitude(left, method).sum(2)
            elif left.shape[2] == 1:
                total = _magnitude(left[..., 0], method) * _magnitude(right, method).sum(2)
            else:
                total = left.new_zeros(left.shape[:2])
                for groups, units, tile in _tiles(left, right, method):
                    total[groups, units] = tile.sum(2)
            rows[images, index, layout[name]] += total.cpu()
    return functional.normalize(rows.flatten(1).nan_to_num_(0, 0, 0))


def _magnitude(values: Tensor, method: Method) -> Tensor:
    return values.abs() if method == "mas" else values.square()


def _tiles(left: Tensor, right: Tensor, method: Method) -> Iterator[tuple[slice, slice, Tensor]]:
    """The magnitudes of `left @ right`, a block at a time."""
    height = min(left.shape[1], max(32, _TILE // (len(left) * right.shape[2])))
    depth = max(1, _TILE // (height * right.shape[2]))
    for first in range(0, len(left), depth):
        groups = slice(first, first + depth)
        for top in range(0, left.shape[1], height):
            units = slice(top, top + height)
            tile = left[groups, units] @ right[groups]
            yield groups, units, tile.abs_() if method == "mas" else tile.square_()


def _gradients(expert: Model, features: Tensor, method: Method, size: int) -> Iterator[tuple[str, slice, Factors]]:
    whole = len(features) // size * size
    step = size * max(1, batch_size(features) // (size if features.shape[1:].numel() < 4096 else 2 * size))
    spans = [(start, min(start + step, whole), size) for start in range(0, whole, step)]
    if whole < len(features):
        spans.append((whole, len(features), len(features) - whole))
    # One draw per image, made first, so that the labels do not depend on how images are batched.
    chances = torch.rand(len(features), 1) if method == "fisher" else torch.empty(len(features), 0)
    with running(expert.trunk, expert.head) as device, torch.enable_grad():
        for start, end, group in progress(spans, "importance"):

            def objective(hidden: Tensor, members: slice, drawn: Tensor = chances[start:end]) -> Tensor:
                outputs = expert.head(hidden)
                if method == "mas":
                    return outputs.square().sum()
                labels = (outputs.softmax(1).cumsum(1)[:, :-1] < drawn[members].to(device)).sum(1)
                return functional.cross_entropy(outputs, labels, reduction="sum")

            for name, groups, factors in group_gradients(
                expert.trunk, features[start:end].to(device), objective, group
            ):
                first, last, _ = groups.indices((end - start) // group)
                yield name, slice(start + first * group, start + last * group), factors
