"""The thesis's six head configurations.

1, 2, 3: the experts' heads stacked; outputs of one class are averaged, maximised or summed.
4: one linear layer.  5, 6: stacked heads, then a linear layer; 5 trains only that layer.
"""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from dua.networks.classifier.runtime import State

CONFIGS = (1, 2, 3, 4, 5, 6)


class Head(nn.Module):
    members: Tensor

    def __init__(self, config: int, weight: Tensor, bias: Tensor, members: Tensor) -> None:
        """`members[c, r]` is 1 where row r of `weight` speaks for class c."""
        super().__init__()
        self.config = config
        self.weight = nn.Parameter(
            weight.detach().clone(memory_format=torch.contiguous_format), requires_grad=config != 5
        )
        self.bias = nn.Parameter(bias.detach().clone(), requires_grad=config != 5)
        self.register_buffer("members", members)
        if config >= 5:
            self.final_weight = nn.Parameter(members / members.sum(1, keepdim=True))
            self.final_bias = nn.Parameter(torch.zeros(len(members)))

    @classmethod
    def linear(cls, weight: Tensor, bias: Tensor) -> Self:
        return cls(4, weight, bias, torch.empty(0))

    @classmethod
    def fresh(cls, width: int, outputs: int) -> Self:
        layer = nn.Linear(width, outputs)
        return cls.linear(layer.weight, layer.bias)

    @classmethod
    def stacked(cls, config: int, weight: Tensor, bias: Tensor, owners: Sequence[int]) -> Self:
        return cls(config, weight, bias, functional.one_hot(torch.tensor(owners)).T.float().contiguous())

    @classmethod
    def from_state(cls, config: int, state: State) -> Self:
        head = cls(config, state["weight"], state["bias"], state["members"])
        head.load_state_dict(state)
        return head

    def rows(self, hidden: Tensor) -> Tensor:
        return functional.linear(hidden, self.weight, self.bias)

    def combine(self, rows: Tensor) -> Tensor:
        if self.config == 4:
            return rows
        if self.config >= 5:
            return functional.linear(rows, self.final_weight, self.final_bias)
        if self.config == 2:
            owners = self.members.argmax(0).expand_as(rows)
            lowest = rows.new_full((rows.shape[0], len(self.members)), -torch.inf)
            return lowest.scatter_reduce(1, owners, rows, "amax")
        summed = rows @ self.members.T
        return summed if self.config == 3 else summed / self.members.sum(1)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.combine(self.rows(hidden))
