"""A head that can be trained."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from dua.inference.heads import CONFIGS, LINEAR, own_rows
from dua.networks.classifier.runtime import State


class Head(nn.Module):
    """A linear layer whose rows are combined into one score per class."""

    members: Tensor

    def __init__(self, config: int, weight: Tensor, bias: Tensor, members: Tensor) -> None:
        """`members[c, r]` is 1 where row r of `weight` speaks for class c."""
        super().__init__()
        self.config = config
        trained = CONFIGS[config].trains_rows
        self.weight = nn.Parameter(weight.detach().clone(memory_format=torch.contiguous_format), requires_grad=trained)
        self.bias = nn.Parameter(bias.detach().clone(), requires_grad=trained)
        self.register_buffer("members", members)
        self.register_buffer("own_rows", torch.from_numpy(own_rows(members.numpy())), persistent=False)
        if CONFIGS[config].has_final_layer:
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

    def rows(self, hidden: Tensor) -> Tensor:
        """Each row's output."""
        return functional.linear(hidden, self.weight, self.bias)

    def combine(self, rows: Tensor) -> Tensor:
        """From `rows` to one score per class."""
        return CONFIGS[self.config].combine(self, rows, torch)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.combine(self.rows(hidden))
