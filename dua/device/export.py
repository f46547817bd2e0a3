"""A model as ONNX, checked against onnxruntime before it is written."""

import json
import logging
import os
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from dua.base.errors import DuaError
from dua.base.seeds import rng
from dua.base.writing import destination, write_bytes
from dua.device.observing import judgement, probabilities
from dua.networks.classifier.model import Model
from dua.protocol.personal import Fit

_TOLERANCE = 1e-3
_METADATA_VERSION = 1
ONNX_NAME = "model.onnx"


class _Classifier(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.stem, self.trunk, self.head = model, model.stem.module, model.trunk, model.head
        self.fit = Fit._make(map(torch.from_numpy, model.personal.fit)) if model.personal else None

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.stem(pixels)
        return probabilities(judgement(self.model, features, self.trunk(features), self.fit, torch), torch)


def export(model: Model, path: Path | str) -> None:
    """Input `pixels`: uint8 (n, channels, size, size), as `read_image` gives. Output `probabilities`: (n, classes)."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads it as it loads, and otherwise reports to its maker
    try:
        import onnxruntime
        import onnxscript  # noqa: F401  # PyTorch's exporter needs it
    except ImportError as error:
        raise DuaError("export needs ONNX; install dua with the extra `onnx`") from error
    preprocessing, classifier = model.stem.architecture.preprocessing, _Classifier(model).eval()
    pixels = torch.from_numpy(rng("export").integers(0, 256, (5, *preprocessing.shape), np.uint8))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            classifier, (pixels[:2],), input_names=["pixels"], output_names=["probabilities"],
            dynamic_shapes=({0: "images"},), verbose=False,
        )  # fmt: skip
        expected = classifier(pixels).numpy()
    assert program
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
