"""Gradients for each image, or each group of images, from one batched backward pass.

A linear or convolutional layer's gradient is `left @ right`: output gradients times inputs, summed over
positions. Keeping the two factors lets the caller reduce them without ever storing all the products.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.graph import get_gradient_edge
from torch.nn import functional


class Factors(NamedTuple):
    """A gradient as the product `left @ right`."""

    left: Tensor  # (groups, units, positions)
    right: Tensor | None  # (groups, positions, inputs); None where `left` is the gradient itself


Objective = Callable[[Tensor, slice], Tensor]  # trunk outputs of some images -> a sum over those images


def _linear(layer: nn.Linear, inputs: Tensor, gradient: Tensor, groups: int) -> dict[str, Factors]:
    left = gradient.reshape(groups, -1, layer.out_features).mT
    right = inputs.reshape(groups, -1, layer.in_features)
    return {"weight": Factors(left, right), "bias": Factors(left.sum(2, keepdim=True), None)}


def _convolution(layer: nn.Conv2d, inputs: Tensor, gradient: Tensor, groups: int) -> dict[str, Factors]:
    # Strided views and one copy: `functional.unfold` takes as long as the convolution itself.
    windows = functional.pad(inputs.contiguous(), [int(side) for side in layer.padding[::-1] for _ in range(2)])
    for axis, size, stride, gap in zip((2, 3), layer.kernel_size, layer.stride, layer.dilation, strict=True):
        windows = windows.unfold(axis, gap * (size - 1) + 1, stride)[..., ::gap]
    columns = windows.unflatten(0, (groups, -1)).permute(0, 2, 5, 6, 1, 3, 4).flatten(4).flatten(1, 3)
    left = gradient.unflatten(0, (groups, -1)).transpose(1, 2).flatten(2)
    return {"weight": Factors(left, columns.mT), "bias": Factors(left.sum(2, keepdim=True), None)}


def _batch_norm(layer: nn.BatchNorm2d, inputs: Tensor, gradient: Tensor, groups: int) -> dict[str, Factors]:
    normalised = functional.batch_norm(inputs, layer.running_mean, layer.running_var, eps=layer.eps)
    return {
        name: Factors(value.sum((2, 3)).unflatten(0, (groups, -1)).sum(1)[..., None], None)
        for name, value in (("weight", normalised.mul_(gradient)), ("bias", gradient))
    }


_RULES: dict[type, Callable[..., dict[str, Factors]]] = {
    nn.Linear: _linear,
    nn.Conv2d: _convolution,
    nn.BatchNorm2d: _batch_norm,
}


def _has_rule(layer: nn.Module) -> bool:
    if isinstance(layer, nn.Conv2d) and (
        layer.groups > 1 or layer.padding_mode != "zeros" or isinstance(layer.padding, str)
    ):
        return False
    return type(layer) in _RULES


def group_gradients(
    trunk: nn.Module, inputs: Tensor, objective: Objective, size: int
) -> Iterator[tuple[str, slice, Factors]]:
    """Each parameter's gradient for each `size` consecutive inputs, as (name, which groups, factors)."""
    groups = len(inputs) // size
    layers = {name: layer for name, layer in trunk.named_modules() if list(layer.parameters(recurse=False))}
    if all(map(_has_rule, layers.values())):
        outputs, calls = _recorded(trunk, layers, inputs)
        # A rule holds only if its layer ran once, on the batch as given.
        if sorted(name for name, *_ in calls) == sorted(layers) and all(len(x) == len(inputs) for _, x, _ in calls):
            gradients = torch.autograd.grad(objective(outputs, slice(None)), [edge for *_, edge in calls])
            for (name, layer_inputs, _), gradient in zip(calls, gradients, strict=True):
                layer = layers[name]
                factors = _RULES[type(layer)](layer, layer_inputs, gradient, groups)
                for own_name, _ in layer.named_parameters():
                    yield f"{name}.{own_name}", slice(None), factors[own_name]
            return
    # Attention and other layers without a rule: one backward pass per group is right for all of them.
    parameters = dict(trunk.named_parameters())
    for group in range(groups):
        members = slice(group * size, (group + 1) * size)
        value = objective(trunk(inputs[members]), members)
        gradients = torch.autograd.grad(value, list(parameters.values()), materialize_grads=True)
        for name, gradient in zip(parameters, gradients, strict=True):
            yield name, slice(group, group + 1), Factors(gradient.reshape(1, units_of(gradient), -1), None)


def units_of(parameter: Tensor) -> int:
    """A parameter's number of units: its rows."""
    return parameter.shape[0] if parameter.dim() else 1


def _recorded(
    trunk: nn.Module, layers: dict[str, nn.Module], inputs: Tensor
) -> tuple[Tensor, list[tuple[str, Tensor, Any]]]:
    calls: list[tuple[str, Tensor, Any]] = []

    def recorder(name: str) -> Callable[..., None]:
        # The edge, unlike the output tensor, is not changed by an in-place activation.
        return lambda _, given, output: calls.append((name, given[0].detach(), get_gradient_edge(output)))

    hooks = [layer.register_forward_hook(recorder(name)) for name, layer in layers.items()]
    try:
        return trunk(inputs), calls
    finally:
        for hook in hooks:
            hook.remove()
