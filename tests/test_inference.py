"""What a device computes without PyTorch, against PyTorch; thin models; and releases that are not to be trusted."""

import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dua import api
from dua.base.errors import DuaError
from dua.base.rows import softmax
from dua.device.sending import make_upload
from dua.inference import wire
from dua.inference.engine import WEIGHT_LEVELS, in_bytes
from dua.inference.heads import CONFIGS, LINEAR, MAXIMISED, StoredHead
from dua.inference.stem import Change
from dua.networks.classifier.heads import Head
from dua.networks.classifier.runtime import seeded, snapshot, to_arrays
from dua.protocol.model_file import LARGEST_FILE
from dua.protocol.program import Node
from dua.protocol.release_file import DEVICE_FILE
from dua.server import precision
from tests.support import rewrite, timm_model, write_collection


@pytest.fixture(scope="module")
def personal(specialised):
    upload = make_upload(specialised.release.device, specialised.users["angles"]["pile"], api.Privacy(), 0)
    return specialised.server.personalise(upload)


def relative(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("name", "user"), [("default", "mnist"), ("specialised", "angles")])
def test_a_device_computes_what_pytorch_does(name, user, request, tmp_path):
    learned = request.getfixturevalue(name)
    model, pixels = learned.server.personalise(), learned.pixels[user]["score"].inputs[:70]
    model.save(tmp_path / "model")
    stored = api.Model.load(tmp_path / "model")
    assert type(stored) is api.Model
    found, expected = (m.scores(m.run_trunk(m.stem.encode(pixels))) for m in (stored, model))
    np.testing.assert_allclose(softmax(found), softmax(expected), atol=1e-4)
    stored.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_a_convolutional_backbone_gets_a_program_too():
    stem = timm_model("test_resnet", "output").stem
    assert stem.program
    assert not stem.program.linear_layers()


@pytest.mark.parametrize("config", CONFIGS)
@given(owners=st.lists(st.integers(0, 2), max_size=5))
def test_every_head_is_the_same_in_numpy(config, owners):
    owners = np.array([0, 1, 2, *owners])
    with seeded(0), torch.no_grad():
        weight, bias, hidden = torch.randn(len(owners), 4), torch.randn(len(owners)), torch.randn(6, 4)
        head = Head.linear(weight, bias) if config == LINEAR else Head.stacked(config, weight, bias, owners.tolist())
        found = StoredHead(config, to_arrays(snapshot(head)))(hidden.numpy())
        np.testing.assert_allclose(found, head(hidden), atol=1e-5)
    if config == MAXIMISED:
        rows = (hidden @ weight.T + bias).numpy()
        np.testing.assert_allclose(found, np.array([rows[:, owners == c].max(1) for c in range(3)]).T, atol=1e-5)


@given(st.integers(-(2**63), 2**63 - 1), st.floats(width=32, allow_nan=False), st.text())
def test_onnx_reads_our_messages_as_we_meant_them(whole, real, text):
    attributes = {"i": whole, "f": real, "s": text, "ints": (whole, 0), "floats": (real, 1.0)}
    array = np.arange(600, dtype=np.float32).reshape(20, 30).T
    parts = wire.node(Node("Add", ("a", ""), ("b",), attributes)), wire.constant("a", array)
    graph = onnx.load_from_string(b"".join([wire.preamble(20), *parts, wire.input_("x", "uint8", ("n", 3))])).graph
    expected = onnx.helper.make_node("Add", ["a", ""], ["b"], domain="", **attributes)
    graph.node[0].attribute.sort(key=lambda attribute: attribute.name)
    assert graph.node[0] == expected
    assert (onnx.numpy_helper.to_array(graph.initializer[0]) == array).all()
    assert graph.input[0] == onnx.helper.make_tensor_value_info("x", onnx.TensorProto.UINT8, ["n", 3])


@given(st.integers(0, 100))
def test_compact_numbers_stay_near_the_exact_ones(seed):
    random = np.random.default_rng(seed)
    up, down = random.normal(size=(40, 5)) * [1, 0.01, 0, 3, 1], random.normal(size=(5, 30))
    assert relative(Change.of(up, down).dense(), up @ down) < 0.01
    numbers, steps = in_bytes(up.T)
    assert np.abs(numbers).max() == WEIGHT_LEVELS
    assert (np.abs(numbers * steps[:, None] - up.T) <= steps[:, None] / 2 + 1e-12).all()


def test_the_error_of_8_bits_is_as_estimated_and_depends_on_no_other_image(specialised, personal):
    stem, pixels = personal.stem, specialised.pixels["angles"]["pile"].inputs
    with seeded(0):
        errors = precision.layer_errors(stem, pixels)
    coarse = replace(stem, quantised=tuple(errors))
    features = coarse.encode(pixels)
    assert relative(features, stem.encode(pixels)) == pytest.approx(sum(errors.values()) ** 0.5, rel=0.5)
    assert (coarse.encode(pixels[7:8]) == features[7]).all()


def test_8_bits_are_kept_only_where_they_lose_nothing(specialised, monkeypatch):
    own, images = specialised.release.specialists[0], specialised.pixels["angles"]["score"]
    trial = precision.Trial(specialised.release.device.stem.changed(own.change), own.tuned, images)
    assert precision.choose_precision([trial], 0).quantised
    monkeypatch.setattr("dua.inference.engine.WEIGHT_LEVELS", 1)
    monkeypatch.setattr(precision, "_FEATURE_ERROR", 10)
    refused = precision.choose_precision([trial], 0)
    assert not refused.quantised
    assert "changes by -" in refused.reason


def test_a_thin_model_finds_its_backbone_or_names_the_file_to_fetch(specialised, default, dua, tmp_path, monkeypatch):
    pictures, thin, whole = write_collection(tmp_path / "own", "angles", 0, 9), tmp_path / "a/thin", tmp_path / "whole"
    dua("merge", specialised.folder, "-o", whole)
    dua("merge", specialised.folder, "-o", thin, "--thin")
    assert thin.stat().st_size < whole.stat().st_size / 2
    expected = dua("predict", whole, pictures).out
    for options, cause in (((), "is not in"), (("--release", default.folder), "another backbone")):
        (line,) = dua("predict", thin, pictures, *options).err.splitlines()
        assert cause in line
        assert f"fetch {DEVICE_FILE}" in line
    assert dua("predict", thin, pictures, "--release", specialised.folder).out == expected
    with monkeypatch.context() as patched:
        patched.setenv("DUA_RELEASE", str(specialised.folder / "device"))
        assert dua("teach", thin, pictures, "-o", tmp_path / "taught").status == 0
    assert "is thin" in dua("predict", tmp_path / "taught", pictures).err
    shutil.copy(specialised.folder / DEVICE_FILE, thin.parent)
    api.Model.load(thin).save(tmp_path / "joined", thin=False)
    assert (tmp_path / "joined").read_bytes() == whole.read_bytes()


def first_node(*node):
    return lambda program: program["nodes"].__setitem__(0, node)


def vast(program):
    """Features that need 12 GB on the way."""
    program["constants"] |= {"one": ["float32", [1, 1], [1.0]], "sizes": ["int64", [2], [60_000, 50_000]]}
    program["nodes"] = [["Expand", ["one", "sizes"], ["all"], {}], ["ReduceMax", ["all"], ["features"], {}]]


ODD_PROGRAMS = {
    "a foreign operator": first_node("ai.onnx.contrib::PyOp", ["pixels"], ["v0"], {}),
    "one of onnxruntime's own": first_node("EPContext", ["pixels"], ["v0"], {"ep_cache_context": "other.bin"}),
    "a tensor in another file": first_node("Constant", [], ["v0"], {"value": {"location": "other.bin"}}),
    "a loop": first_node("Loop", ["", ""], ["v0"], {"body": "x"}),
    "too many nodes": lambda program: program["nodes"].extend(program["nodes"][:1] * 20_000),
    "too much memory": vast,
    "other features": lambda program: program.update(nodes=[["Cast", ["pixels"], ["features"], {"to": 1}]]),
    "a constant that lacks values": lambda program: program["constants"].update(odd=["float32", [10**12], [1]]),
}


@pytest.mark.parametrize("fault", ODD_PROGRAMS)
def test_a_release_with_an_odd_program_gets_one_line(specialised, fault, tmp_path, capfd):
    shutil.copytree(specialised.folder / "device", tmp_path / "device")
    rewrite(tmp_path / DEVICE_FILE, lambda _, header: ODD_PROGRAMS[fault](header["program"]))
    with pytest.raises(DuaError, match=r"experts\.safetensors is damaged"):
        api.Release.load(tmp_path)
    assert capfd.readouterr().err == ""


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "vast").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    for kind in (api.Model, api.Release):
        with pytest.raises(DuaError, match="limit of 4 GiB"):
            kind.load(tmp_path / "vast")
