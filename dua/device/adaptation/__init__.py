"""The ways to adapt a model on the device. A new one is a file in this folder and a line in `METHODS`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dua.base.errors import DuaError, listing
from dua.base.examples import Examples
from dua.device.adaptation import batchnorm, unlabeled
from dua.inference.model import Model


class Method(NamedTuple):
    """`adapt` takes a model, a pile of stem features and a seed. The pile is `Examples` if the method needs labels."""

    adapt: Callable[..., Model]
    needs_labels: bool = False
    needs_batch_norm: bool = False


METHODS = {
    "unlabeled": Method(lambda model, pile, _: unlabeled.adapt(model, pile)),
    "adabn": Method(batchnorm.adapt, needs_batch_norm=True),
    "adabn-s": Method(batchnorm.adapt, needs_labels=True, needs_batch_norm=True),
    "none": Method(lambda model, *_: model),
}


def method_named(name: str) -> Method:
    """The method of this name, or an error that lists them all."""
    if name not in METHODS:
        raise DuaError(f"there is no adaptation method {name!r}; choose from {listing(METHODS)}")
    return METHODS[name]


def adapt_model(model: Model, pile: Examples | np.ndarray, name: str = "unlabeled", seed: int = 0) -> Model:
    """The model adapted to a pile of stem features. Only a method that needs labels is given them."""
    method = method_named(name)
    if method.needs_labels and not isinstance(pile, Examples):
        raise DuaError(f"the method {name} needs labelled images")
    return method.adapt(model, pile.inputs if isinstance(pile, Examples) and not method.needs_labels else pile, seed)
