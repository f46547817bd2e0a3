"""GPUs, the model hub and onnxruntime, as they really behave."""

import json
import sys

import pytest
import torch

from dua.base.errors import DuaError
from dua.networks import pretrained
from dua.networks.classifier.runtime import CPU, accelerator, seeded
from stages import versions
from tests.support import ROOT, recipe, shell


@pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_available(), reason="imitates a GPU")
@pytest.mark.parametrize("available", [False, True])
def test_a_gpu_that_is_present_but_unusable_leaves_the_work_to_the_cpu(monkeypatch, caplog, available):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    accelerator.cache_clear()
    with seeded(0):
        assert accelerator() == CPU
    assert ("cannot be used" in caplog.text) == available


def test_the_default_backbone_is_pinned_and_its_file_is_a_dependency(monkeypatch, tmp_path):
    asked, stem, digests = [], recipe("default").stem.photos, []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, revision: asked.append(revision) or "weights")
    monkeypatch.chdir(tmp_path)
    for content in (b"first", b"second"):
        (tmp_path / "weights").write_bytes(content)
        versions.main(stem, versions.paths.NO_RELEASE, "starter", versions.paths.DOWNLOAD, {})
        digests.append(json.loads((tmp_path / "data/versions/backbone.json").read_text()))
    assert [len(revision) for revision in asked] == [40, 40]
    assert digests[0] != digests[1]


def test_a_backbone_without_weights_is_named():
    with pytest.raises(DuaError, match="could not get resnet1800"):
        pretrained.weights_file("resnet1800")


def test_telemetry_is_switched_off_before_onnxruntime_loads(tmp_path):
    script = """
import os, sys
from dua import api
assert "onnxruntime" not in sys.modules
del os.environ["ORT_DISABLE_TELEMETRY"]
class Watcher:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            sys.exit(print(os.environ.get("ORT_DISABLE_TELEMETRY")))
sys.meta_path.insert(0, Watcher())
from dua.inference.engine import runtime
runtime()
"""
    assert shell(tmp_path, sys.executable, "-c", script, env={"PYTHONPATH": str(ROOT)}).stdout == "1\n"
