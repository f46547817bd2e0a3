import copy
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from dua.networks.classifier.heads import Head
from dua.networks.classifier.model import Model
from dua.networks.classifier.runtime import seeded, snapshot
from dua.networks.importance import unit_importance, unit_layout, weight_importance
from tests.support import timm_model


def expert(*layers, width, classes=3):
    return Model(None, nn.Sequential(nn.Identity(), *layers).eval(), Head.fresh(width, classes), (), {})


def naive_gradients(model, inputs, method, batch=1):
    """float64, one backward pass for each group."""
    trunk, head = copy.deepcopy(model.trunk[1:]).double(), copy.deepcopy(model.head).double()
    with seeded("labels"):
        chances = torch.rand(len(inputs))
    for group, chance in zip(model.trunk[0](inputs).double().split(batch), chances, strict=False):
        outputs = head(trunk(group))
        label = int(torch.searchsorted(outputs[0].softmax(0).cumsum(0).detach(), chance.double()))
        value = outputs.square().sum() if method == "mas" else outputs[0].log_softmax(0)[label]
        gradients = torch.autograd.grad(value, list(trunk.parameters()), materialize_grads=True)
        names = dict(trunk.named_parameters())
        yield {name: g.abs() if method == "mas" else g.square() for name, g in zip(names, gradients, strict=True)}


def assert_matches_naive(model, inputs, method, batch=1):
    with seeded("labels"):
        fast = weight_importance(model, inputs, method, batch)
    groups = list(naive_gradients(model, inputs, method, batch if method == "mas" else 1))
    assert fast.keys() == groups[0].keys()
    largest = max(float(value.max()) for value in fast.values())
    for name, value in fast.items():
        expected = sum(group[name] for group in groups) / len(inputs)
        torch.testing.assert_close(value.double(), expected, rtol=2e-3, atol=1e-5 * largest)


methods = st.sampled_from(["mas", "fisher"])


@given(st.integers(1, 9), st.integers(1, 7), st.integers(1, 30), st.sampled_from([1, 2, 7, 20]), methods)
def test_dense(inputs, hidden, images, batch, method):
    with seeded(inputs, hidden):
        model = expert(nn.Linear(inputs, hidden), nn.ReLU(True), nn.Linear(hidden, 4, bias=False), width=4)
        assert_matches_naive(model, torch.randn(images, inputs), method, batch)


@given(st.integers(1, 3), st.integers(1, 2), st.integers(0, 2), st.integers(1, 2), st.integers(1, 3), methods)
def test_convolution_and_batch_norm(kernel, stride, padding, groups, batch, method):
    with seeded(kernel, stride):
        layers = [
            nn.Conv2d(2, 4, (kernel, 2), (stride, 1), (padding, 1), dilation=3 - stride, groups=groups),
            nn.BatchNorm2d(4),
            nn.ReLU(True),
        ]
        layers[1].running_mean.normal_(0, 0.3)
        layers[1].running_var.uniform_(0.5, 2)
        model = expert(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), width=4)
        assert_matches_naive(model, torch.randn(7, 2, 6, 5), method, batch)


@pytest.mark.parametrize("method", ["mas", "fisher"])
@pytest.mark.parametrize(
    ("backbone", "cut"),
    [("test_resnet", "input"), ("resnet18", "layer4"), ("test_vit", "input"), ("test_vit", "blocks.4")],
)
def test_timm_models(backbone, cut, method):
    model = timm_model(backbone, cut)
    pixels = torch.randint(0, 256, (3, 3, 32, 32), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    assert_matches_naive(model, torch.from_numpy(model.stem.encode(pixels.numpy())), method)


def test_a_layer_used_twice():
    with seeded(0):
        shared = nn.Linear(3, 3)
        assert_matches_naive(expert(shared, nn.Tanh(), shared, width=3), torch.randn(5, 3), "mas")


@pytest.mark.parametrize("method", ["mas", "fisher"])
def test_unit_rows_are_normalised_sums_over_each_units_weights(method):
    with seeded(1):
        model = expert(nn.Conv2d(1, 2, 2), nn.Tanh(), nn.Flatten(), nn.Linear(8, 3), width=3)
        inputs = torch.randn(6, 1, 3, 3)
    with seeded("labels"):
        rows = unit_importance([model], inputs, method)
    assert unit_layout(model.trunk)[1] == 5
    for row, naive in zip(rows, naive_gradients(model, inputs, method), strict=True):
        sums = torch.cat([naive[f"{i}.weight"].flatten(1).sum(1) + naive[f"{i}.bias"] for i in (1, 4)])
        torch.testing.assert_close(row, sums / sums.norm(), rtol=1e-4, atol=1e-6)


def test_opposite_gradients_do_not_cancel_in_the_fisher():
    layer = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(layer.weight)
    model = replace(expert(layer, width=1), head=Head.linear(torch.tensor([[1.0], [-1.0]]), torch.zeros(2)))
    for batch in (1, 2, 7):  # either label gives each image a gradient of magnitude 1
        assert weight_importance(model, torch.tensor([[1.0], [-1.0]]), "fisher", batch)["1.weight"].item() == 1


def test_the_model_is_the_same_afterwards():
    model = timm_model("test_resnet", "input")
    before = snapshot(model.trunk)
    weight_importance(model, torch.full((4, 3, 32, 32), 200, dtype=torch.uint8), "mas")
    torch.testing.assert_close(snapshot(model.trunk), before, rtol=0, atol=0)


def test_no_images_give_no_importance():
    importance = weight_importance(expert(nn.Linear(2, 3), width=3), torch.empty(0, 2), "mas", 20)
    assert [float(value.abs().sum()) for value in importance.values()] == [0, 0]
