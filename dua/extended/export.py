"""A model as ONNX, checked against onnxruntime before it is written."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dua.base.errors import DuaError
from dua.base.seeds import rng
from dua.base.writing import destination, write_bytes
from dua.device.observing import judgement, probabilities
from dua.inference import model as stored
from dua.inference.engine import runtime
from dua.networks.classifier.model import Model
from dua.networks.programs import to_onnx

_TOLERANCE = 1e-3
_METADATA_VERSION = 1
ONNX_NAME = "model.onnx"


def _tensors(part: Any) -> Any:
    return part and part._make(map(torch.from_numpy, part))


class _Classifier(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.stem, self.trunk, self.head = model.stem.module, model.trunk, model.head
        parts = {name: _tensors(getattr(model, name)) for name in ("calibration", "correction", "landmarks")}
        self.model, self.fit = replace(model, **parts), _tensors(model.personal and model.personal.fit)

    def forward(self, pixels: Tensor, _: object = ()) -> Tensor:
        features = self.stem(pixels)
        hidden = self.trunk(features)
        scores = self.model.scores(hidden, self.head(hidden))
        return probabilities(judgement(self.model, features, hidden, scores, self.fit, torch), torch)


def export(model: stored.Model, path: Path | str) -> None:
    """Input `pixels`: uint8 (n, channels, size, size), as `read_image` gives. Output `probabilities`: (n, classes)."""
    preprocessing, classifier = model.stem.architecture.preprocessing, _Classifier(Model.of(model))
    pixels = torch.from_numpy(rng("export").integers(0, 256, (5, *preprocessing.shape), np.uint8))
    onnxruntime, program = runtime(), to_onnx(classifier, pixels[:2], "probabilities")
    with torch.no_grad():
        expected = classifier(pixels).numpy()
    header = {
        "format_version": _METADATA_VERSION,
        "classes": model.labels,
        "preprocessing": preprocessing.model_dump(),
    }
    program.model.metadata_props.update({key: json.dumps(value) for key, value in header.items()})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    content = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    difference = np.abs(session.run(None, {"pixels": pixels.numpy()})[0] - expected).max()
    if not difference < _TOLERANCE:
        raise DuaError(f"onnxruntime's probabilities differ from PyTorch's by {difference:.2g}; nothing was written")
    write_bytes(destination(path, ONNX_NAME), content)
