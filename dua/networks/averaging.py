"""The weighted mean of models, behind both the merge and federated aggregation."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from dua.networks.classifier.runtime import State

Weight = float | Mapping[str, Tensor]


def weighted_mean(weighted: Iterable[tuple[State, Weight]]) -> State:
    """sum(weight * state) / sum(weight), holding one state at a time.

    A weight is one number, or a tensor per entry. Entries without one, such as batch-norm statistics, and
    places where all weights are 0 get the plain mean. Counters take their largest value.
    """
    sums: State = {}
    totals: State = {}
    plain: State = {}
    types, count = {}, 0
    for state, weight in weighted:
        count += 1
        for name, value in state.items():
            types[name] = value.dtype
            if not value.is_floating_point():
                plain[name] = torch.maximum(plain.get(name, value), value)
                continue
            share = weight.get(name, torch.ones(())) if isinstance(weight, Mapping) else torch.tensor(weight)
            value, share = value.double(), share.double()
            if count == 1:
                sums[name], totals[name], plain[name] = value * share, share, value.clone()
            else:
                sums[name].addcmul_(value, share)
                totals[name] = totals[name] + share
                plain[name] += value
    for name, total in totals.items():
        plain[name] = torch.where(total > 0, sums[name] / total, plain[name] / count).to(types[name])
    return plain
