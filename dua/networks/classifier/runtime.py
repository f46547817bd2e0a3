"""Where modules run, how they are seeded, and how their weights are copied."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from dua.base.files import Arrays
from dua.base.progress import progress
from dua.base.seeds import derive

State = dict[str, Tensor]


def accelerator() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.deterministic = True
    return torch.device("cuda")


@contextmanager
def running(*modules: nn.Module) -> Iterator[torch.device]:
    """Modules rest on the CPU in evaluation mode, and visit the GPU for the length of the block."""
    device = accelerator()
    visitors = [m for m in modules if device.type != "cpu" and not any(t.is_cuda for t in m.state_dict().values())]
    try:
        for module in visitors:
            module.to(device)
        yield device
    finally:
        for module in visitors:
            module.cpu()
        for module in modules:
            module.eval()


@contextmanager
def seeded(*names: object) -> Iterator[None]:
    """Seed PyTorch's generators for the block, and leave the caller's as they were."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.default_generator.manual_seed(derive(*names))
        if torch.cuda.is_available():
            torch.cuda.manual_seed_all(derive(*names))
        yield


def batch_size(inputs: Tensor) -> int:
    """Small enough for a batch's activations to stay near the processor's cache."""
    if inputs.dim() == 2:
        return 2048
    return max(8, min(128, 2**20 // inputs.shape[1:].numel()))


@torch.no_grad()
def apply(module: nn.Module, inputs: Tensor | np.ndarray) -> Tensor:
    """A module's outputs for any number of inputs."""
    inputs = torch.as_tensor(inputs)
    if not len(inputs):  # many models cannot take an empty batch
        return apply(module, inputs.new_zeros(1, *inputs.shape[1:]))[:0]
    with running(module) as device:
        batches = progress(inputs.split(batch_size(inputs)), "computing")
        return torch.cat([module(batch.to(device)).cpu() for batch in batches])


def snapshot(module: nn.Module) -> State:
    return {name: value.to("cpu", copy=True) for name, value in module.state_dict().items()}


def to_arrays(state: Mapping[str, Tensor]) -> Arrays:
    return {name: value.numpy() for name, value in state.items()}


def to_state(arrays: Arrays) -> State:
    return {name: torch.from_numpy(value) for name, value in arrays.items()}
