"""The training loop behind experts, heads, baselines and AdaBN-S."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from dua.base.errors import DuaError
from dua.base.examples import Examples
from dua.base.files import Row
from dua.base.progress import progress
from dua.base.settings import Training
from dua.networks.classifier.runtime import apply, batch_size, running, snapshot

Labelled = tuple[Tensor, Tensor]
_SLOW_AFTER, _STOP_AFTER = 5, 11  # epochs without gain, under the plateau schedule


def labelled(examples: Examples) -> Labelled:
    return torch.from_numpy(examples.inputs), torch.from_numpy(examples.labels)


class Penalty:
    """strength * sum((w - w_start)^2): the thesis's penalty with omega = 1, and FedProx's with strength mu / 2."""

    def __init__(self, parameters: Sequence[Tensor], strength: float) -> None:
        self.parameters = [parameter.detach() for parameter in parameters]
        self.start = [parameter.clone() for parameter in self.parameters]
        self.strength = strength

    def value(self) -> float:
        pairs = zip(self.parameters, self.start, strict=True)
        return self.strength * sum(float((now - start).square().sum()) for now, start in pairs)

    def add_gradient(self, gradients: list[Tensor]) -> None:
        torch._foreach_add_(gradients, self.parameters, alpha=2 * self.strength)
        torch._foreach_add_(gradients, self.start, alpha=-2 * self.strength)


class _Optimiser:
    """PyTorch's fused updates, called as functions: its optimiser classes import a compiler, at 2 s a process."""

    def __init__(self, parameters: list[Tensor], settings: Training) -> None:
        self.parameters, self.settings = [parameter.detach() for parameter in parameters], settings
        self.velocities: list = [torch.zeros_like(p) for p in self.parameters]
        if settings.optimiser == "adamw":
            self.squares = [torch.zeros_like(p) for p in self.parameters]
            self.steps = [torch.zeros((), device=p.device) for p in self.parameters]

    def step(self, gradients: list[Tensor], rate: float) -> None:
        momentum, decay = self.settings.momentum, self.settings.weight_decay
        if self.settings.optimiser == "sgd":
            sgd(
                self.parameters, gradients, self.velocities if momentum else [None] * len(gradients), fused=True,
                lr=rate, momentum=momentum, weight_decay=decay, dampening=0, nesterov=False, maximize=False,
            )  # fmt: skip
        else:
            adam(
                self.parameters, gradients, self.velocities, self.squares, [], self.steps, fused=True,
                lr=rate, beta1=momentum, beta2=0.999, eps=1e-8, weight_decay=decay, decoupled_weight_decay=True,
                amsgrad=False, maximize=False,
            )  # fmt: skip


def fit(
    network: nn.Sequential,
    epoch_data: Callable[[], Labelled],
    settings: Training,
    validation: Labelled | None = None,
    penalty: float = 0,
) -> list[Row]:
    """Train the parameters that require gradients, in place, and return one row per epoch.

    The network's first layer has no weights. `plateau` keeps the best validation epoch; `linear` lowers
    the rate to 0 and keeps the last. Random draws come from PyTorch's generator: see `seeded`.
    """
    history: list[Row] = []
    best, best_accuracy, stale, rate = None, -1.0, 0, settings.rate
    with running(network) as device, _flushing_denormals():
        parameters: list[Tensor] = [p for p in network.parameters() if p.requires_grad]
        optimiser, body = _Optimiser(parameters, settings), list(network)[1:]
        anchor = Penalty(parameters, penalty) if penalty else None
        for epoch in progress(range(settings.epochs), "training"):
            inputs, labels = epoch_data()
            network.train()
            losses, steps = [], math.ceil(len(labels) / settings.batch)
            for step, (outputs, targets) in enumerate(_batches(network[0], inputs, labels, settings.batch, device)):
                for layer in body:
                    outputs = layer(outputs)
                loss = functional.cross_entropy(outputs, targets, label_smoothing=settings.smoothing)
                gradients = [g.contiguous() for g in torch.autograd.grad(loss, parameters, materialize_grads=True)]
                if anchor:
                    anchor.add_gradient(gradients)
                if settings.schedule == "linear":
                    rate = settings.rate * (1 - (epoch + step / steps) / settings.epochs)
                optimiser.step(gradients, rate)
                losses.append(loss.detach())
            mean_loss = float(torch.stack(losses).mean()) + (anchor.value() if anchor else 0)
            if not (math.isfinite(mean_loss) and all(p.isfinite().all() for p in parameters)):
                raise DuaError(f"the loss turned NaN or infinite in epoch {epoch + 1}; lower the rate or the penalty")
            history.append({"epoch": epoch + 1, "loss": mean_loss})
            if validation is None or not len(validation[1]):
                continue
            accuracy = float((apply(network.eval(), validation[0]).argmax(1) == validation[1]).float().mean())
            history[-1]["validation"] = accuracy
            if settings.schedule == "plateau":
                stale = 0 if accuracy > best_accuracy else stale + 1
                if stale == 0:
                    best, best_accuracy = snapshot(network), accuracy
                elif stale == _SLOW_AFTER:
                    rate /= 10
                elif stale == _STOP_AFTER:
                    break
    if best:
        network.load_state_dict(best)
    return history


def _batches(entry: nn.Module, inputs: Tensor, labels: Tensor, size: int, device: torch.device) -> Iterator[Labelled]:
    """Shuffled batches. Many are gathered and passed through `entry` at once, which small batches need."""
    order = torch.randperm(len(labels))
    if len(order) % size == 1 and len(order) > 1:  # batch normalisation cannot train on one value
        order = order[:-1]
    for chunk in order.split(size * max(1, batch_size(inputs) // size)):
        entered = entry(inputs.index_select(0, chunk).to(device))
        yield from zip(entered.split(size), labels[chunk].to(device).split(size), strict=True)


@contextmanager
def _flushing_denormals() -> Iterator[None]:
    """The momentum of an inactive unit decays into denormal numbers, on which processors crawl."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
