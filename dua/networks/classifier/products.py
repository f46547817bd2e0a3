"""Linear layers through oneDNN. PyTorch gives float32 products to MKL, which is far slower on an AMD processor."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode


class FastLinearLayers(TorchFunctionMode):
    """For float32 passes without gradients. On an EPYC it takes a third to a half off DINOv2-small's time."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is functional.linear and args[0].is_cpu and torch.backends.mkldnn.is_available():
            return func(args[0].to_mkldnn(), *args[1:], **(kwargs or {})).to_dense()
        return func(*args, **(kwargs or {}))
