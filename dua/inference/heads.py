"""The thesis's six head configurations. Their formulas take NumPy's arrays, or PyTorch's with `xp=torch`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dua.base.tensorfile import Arrays, Layout, floats

LINEAR, AVERAGED, MAXIMISED = 4, 1, 2  # the configurations that code asks for by name


def _sum(head: Any, rows: Any, _: Any) -> Any:
    return rows @ head.members.T


def _mean(head: Any, rows: Any, xp: Any) -> Any:
    return _sum(head, rows, xp) / head.members.sum(1)


def _maximum(head: Any, rows: Any, xp: Any) -> Any:
    return xp.amax(rows[:, head.own_rows], axis=2)


def _final_layer(head: Any, rows: Any, _: Any) -> Any:
    return rows @ head.final_weight.T + head.final_bias


class Config(NamedTuple):
    """How the stacked rows of all experts' heads become one score per class, and whether the rows are trained."""

    combine: Callable[[Any, Any, Any], Any]
    trains_rows: bool = True

    @property
    def has_final_layer(self) -> bool:
        """Whether a further linear layer combines the rows."""
        return self.combine is _final_layer


CONFIGS = {
    AVERAGED: Config(_mean),
    MAXIMISED: Config(_maximum),
    3: Config(_sum),
    LINEAR: Config(lambda _, rows, __: rows),  # one row per class, so nothing to combine
    5: Config(_final_layer, trains_rows=False),
    6: Config(_final_layer),
}


def head_layout(config: int, width: int, stacked_rows: int, classes: int) -> Layout:
    """The tensors of such a head. `members[c, r]` is 1 where row r of `weight` speaks for class c."""
    if config == LINEAR:
        return floats(weight=(classes, width), bias=(classes,), members=(0,))
    layout = floats(weight=(stacked_rows, width), bias=(stacked_rows,), members=(classes, stacked_rows))
    if CONFIGS[config].has_final_layer:
        layout |= floats(final_weight=(classes, stacked_rows), final_bias=(classes,))
    return layout


def own_rows(members: np.ndarray) -> np.ndarray:
    """The positions of each class's rows. A class with fewer than the others repeats its first."""
    owned = np.atleast_2d(members) > 0
    order = np.argsort(~owned, stable=True)[:, : owned.sum(1).max(initial=1)]
    return np.where(np.take_along_axis(owned, order, 1), order, order[:, :1])


class StoredHead:
    """A head that is only run."""

    def __init__(self, config: int, arrays: Arrays) -> None:
        self.config, self.arrays, self.own_rows = config, arrays, own_rows(arrays["members"])
        self.weight, self.bias, self.members = arrays["weight"], arrays["bias"], arrays["members"]
        self.final_weight, self.final_bias = arrays.get("final_weight"), arrays.get("final_bias")

    def __call__(self, hidden: np.ndarray) -> Any:
        """One output per class."""
        return CONFIGS[self.config].combine(self, hidden @ self.weight.T + self.bias, np)
