"""The thesis's six head configurations."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from dua.base.tensorfile import Layout, floats
from dua.networks.classifier.runtime import State

LINEAR, AVERAGED, MAXIMISED = 4, 1, 2  # the configurations that code asks for by name


def _sum(head: "Head", rows: Tensor) -> Tensor:
    return rows @ head.members.T


def _mean(head: "Head", rows: Tensor) -> Tensor:
    return _sum(head, rows) / head.members.sum(1)


def _maximum(head: "Head", rows: Tensor) -> Tensor:
    lowest = rows.new_full((rows.shape[0], len(head.members)), -torch.inf)
    return lowest.scatter_reduce(1, head.members.argmax(0).expand_as(rows), rows, "amax")


def _final_layer(head: "Head", rows: Tensor) -> Tensor:
    return functional.linear(rows, head.final_weight, head.final_bias)


class Config(NamedTuple):
    """How the stacked rows of all experts' heads become one score per class, and whether the rows are trained."""

    combine: Callable[["Head", Tensor], Tensor]
    trains_rows: bool = True


CONFIGS = {
    AVERAGED: Config(_mean),
    MAXIMISED: Config(_maximum),
    3: Config(_sum),
    LINEAR: Config(lambda _, rows: rows),  # one row per class, so nothing to combine
    5: Config(_final_layer, trains_rows=False),
    6: Config(_final_layer),
}


class Head(nn.Module):
    """A linear layer whose rows are combined into one score per class."""

    members: Tensor

    def __init__(self, config: int, weight: Tensor, bias: Tensor, members: Tensor) -> None:
        """`members[c, r]` is 1 where row r of `weight` speaks for class c."""
        super().__init__()
        self.config = config
        combine, trained = CONFIGS[config]
        self.weight = nn.Parameter(weight.detach().clone(memory_format=torch.contiguous_format), requires_grad=trained)
        self.bias = nn.Parameter(bias.detach().clone(), requires_grad=trained)
        self.register_buffer("members", members)
        if combine is _final_layer:
            self.final_weight = nn.Parameter(members / members.sum(1, keepdim=True))
            self.final_bias = nn.Parameter(torch.zeros(len(members)))

    @classmethod
    def linear(cls, weight: Tensor, bias: Tensor) -> Self:
        """One row per class."""
        return cls(LINEAR, weight, bias, torch.empty(0))

    @classmethod
    def fresh(cls, width: int, outputs: int) -> Self:
        """A linear head with random weights."""
        layer = nn.Linear(width, outputs)
        return cls.linear(layer.weight, layer.bias)

    @classmethod
    def stacked(cls, config: int, weight: Tensor, bias: Tensor, owners: Sequence[int]) -> Self:
        """Row r speaks for class `owners[r]`."""
        return cls(config, weight, bias, functional.one_hot(torch.tensor(owners)).T.float().contiguous())

    @classmethod
    def from_state(cls, config: int, state: State) -> Self:
        """The head that had this state."""
        head = cls(config, state["weight"], state["bias"], state["members"])
        head.load_state_dict(state)
        return head

    @staticmethod
    def layout(config: int, width: int, stacked_rows: int, classes: int) -> Layout:
        """The tensors of such a head."""
        if config == LINEAR:
            return floats(weight=(classes, width), bias=(classes,), members=(0,))
        layout = floats(weight=(stacked_rows, width), bias=(stacked_rows,), members=(classes, stacked_rows))
        if CONFIGS[config].combine is _final_layer:
            layout |= floats(final_weight=(classes, stacked_rows), final_bias=(classes,))
        return layout

    def rows(self, hidden: Tensor) -> Tensor:
        """Each row's output."""
        return functional.linear(hidden, self.weight, self.bias)

    def combine(self, rows: Tensor) -> Tensor:
        """From `rows` to one score per class."""
        return CONFIGS[self.config].combine(self, rows)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.combine(self.rows(hidden))
