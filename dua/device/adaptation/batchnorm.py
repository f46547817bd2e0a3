"""AdaBN and AdaBN-S, for the thesis's trunks. `dua.extended.batchnorm` trains them."""

from dataclasses import replace

import numpy as np

from dua.base.errors import full_package
from dua.base.examples import Examples
from dua.device.teaching import teach_again
from dua.inference.model import Model


def adapt(model: Model, pile: Examples | np.ndarray, seed: int) -> Model:
    """AdaBN-S for a pile with labels, and AdaBN for one without. The model keeps its lessons."""
    with full_package("AdaBN"):
        from dua.extended.batchnorm import adapted_trunk
    return teach_again(replace(model, trunk=adapted_trunk(model, pile, seed), correction=None, personal=None), model)
