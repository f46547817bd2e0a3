"""Cut any timm model into a frozen front and a trained back."""

import inspect
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, fx, nn

from dua.base.errors import DuaError, listing
from dua.networks.classifier.layers import PhotoPixels, UnitScale
from dua.protocol.architecture import Architecture


def cut_backbone(architecture: Architecture, weights: Path | None) -> tuple[nn.Module, list[nn.Module]]:
    """The stem, and the layers with which the trunk starts. Without a file of weights, they are random."""
    model = _create(architecture, weights).eval()
    config: Any = model.pretrained_cfg
    entry = PhotoPixels(config["mean"], config["std"])
    if architecture.cut == "input":
        return nn.Identity(), [entry, model]
    if architecture.cut == "output":
        return nn.Sequential(entry, model, UnitScale()), [nn.Identity()]
    front, back = _cut_before(model, architecture.cut)
    return nn.Sequential(entry, front), [nn.Identity(), back]


def _create(architecture: Architecture, weights: Path | None) -> nn.Module:
    name = architecture.backbone
    # A release names its backbone, and timm would fetch a name such as "hf-hub:..." from anywhere.
    if ":" in name or not timm.is_model(name):
        raise DuaError(f"timm has no model {name!r}; `timm.list_models()` lists the names")
    options: dict[str, Any] = {"num_classes": 0}
    if weights:
        options |= {"pretrained": True, "pretrained_cfg_overlay": {"file": str(weights)}}
    if architecture.dropout:
        options["drop_rate"] = architecture.dropout
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = architecture.size
        return timm.create_model(name, **options)
    except Exception as error:  # timm and the readers of weights raise many unrelated types
        mend = f"check the name and the size, or delete {weights}" if weights else "check the name and the size"
        raise DuaError(f"could not build {name} ({error!s:.200}); {mend}") from error


class _Whole(nn.Module):
    """Hides a model's optional arguments from the tracer."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images)


class _PathTracer(fx.Tracer):
    """Opens only the modules that contain the cut, so the others need not be traceable."""

    def __init__(self, cut: str) -> None:
        super().__init__(autowrap_functions=tuple(filter(inspect.isfunction, vars(timm.layers).values())))
        self.cut = cut

    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        container = isinstance(module, nn.Sequential) and name == self.cut
        return not (container or self.cut.startswith(f"{name}."))


def _cut_before(model: nn.Module, cut: str) -> tuple[nn.Module, nn.Module]:
    whole, path = _Whole(model), f"model.{cut}"
    mend = f"cut at input, output or a whole block, such as {listing(dict(model.named_children()))}"
    try:
        nodes = list(_PathTracer(path).trace(whole).nodes)
    except (fx.proxy.TraceError, TypeError, RuntimeError) as error:
        raise DuaError(f"the backbone cannot be opened at {cut!r}; {mend}") from error
    starts = [i for i, n in enumerate(nodes) if n.op == "call_module" and f"{n.target}.".startswith(f"{path}.")]
    if not starts:
        raise DuaError(f"the backbone runs no module {cut!r}; {mend}")
    before, after = nodes[: starts[0]], nodes[starts[0] :]
    crossing = [node for node in before if not set(node.users).isdisjoint(after)]
    if len(crossing) != 1:
        raise DuaError(f"a connection of the backbone passes around {cut!r}; {mend}")

    front, back = fx.Graph(), fx.Graph()
    front.output(_copy(before, front, {})[crossing[0]])
    _copy(after, back, {crossing[0]: back.call_function(torch.clone, (back.placeholder("features"),))})
    return fx.GraphModule(whole, front), fx.GraphModule(whole, back)


def _copy(nodes: list[fx.Node], graph: fx.Graph, copies: dict[fx.Node, fx.Node]) -> dict[fx.Node, fx.Node]:
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    return copies
