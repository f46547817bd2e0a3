import numpy as np
import pytest
import torch

from dua.base.errors import DuaError
from dua.device.adaptation import adapt_model
from dua.device.adaptation.unlabeled import class_frequencies
from dua.experiments.cohort import Simulation, hard_cases, simulate, strange_pixels, writers
from dua.experiments.counting import accuracy
from dua.experiments.scores import class_scores
from dua.networks.classifier.heads import Head
from dua.networks.classifier.model import Calibration, Model
from dua.networks.classifier.runtime import snapshot
from dua.protocol.upload import Privacy
from tests.support import examples_of, timm_model


@pytest.fixture(scope="module")
def model(default):
    return default.server.personalise(None)


def test_em_finds_the_frequencies_of_overlapping_classes():
    random = np.random.default_rng(0)
    points = random.normal(random.choice([0, 1.5, 3], 20_000, p=[0.7, 0.2, 0.1]))
    scores = torch.tensor(-((points[:, None] - np.array([0, 1.5, 3])) ** 2) / 2).log_softmax(1)
    np.testing.assert_allclose(class_frequencies(scores), [0.7, 0.2, 0.1], atol=0.03)


def test_a_new_style_gains(default, model):
    pile, score = default.users["optdigits"].values()
    before, after = (accuracy(class_scores(m, score), score.labels) for m in (model, adapt_model(model, pile.inputs)))
    assert after > before + 0.01


@pytest.mark.parametrize("user", ["rendered", "mnist", "optdigits"])
def test_no_hard_case_loses(default, model, user):
    strange = model.stem.encode(strange_pixels((1, 32, 32), 100, 0))
    simulation = Simulation(default.server, model, Privacy(), "unlabeled")
    rows = [simulate(simulation, member) for member in hard_cases(user, default.users[user], strange, 1, 0)]
    assert len({row.kind for row in rows}) == 4
    for row in rows:
        assert row.adapted >= row.personal - max(0.005, 1.01 / row.scored), row


def test_blank_pages_change_nothing(model):
    assert adapt_model(model, model.stem.encode(np.zeros((300, 1, 32, 32), np.uint8))).correction is None


def test_adapting_twice_is_adapting_once(default, model):
    pile = default.users["optdigits"]["pile"].inputs
    once = adapt_model(model, pile)
    torch.testing.assert_close(adapt_model(once, pile).correction, once.correction)


def test_each_writer_is_a_user_scored_apart_from_their_pile():
    images = examples_of(np.zeros((65, 2)), np.arange(65) % 3, "abc")
    images.groups[:] = [7] * 30 + [9] * 30 + [4] * 3 + [-1] * 2
    members = list(writers({"pile": images[::2], "score": images[1::2]}, 10, 0))
    assert [member.name for member in members] == ["writer 7", "writer 9"]
    assert sorted([*members[0].pile.ids, *members[0].score.ids]) == list(range(30))


@pytest.mark.parametrize("method", ["adabn", "adabn-s"])
def test_adabn_changes_batch_norm_alone(method):
    model = timm_model("test_resnet", "input")
    pile = examples_of(np.random.default_rng(0).integers(0, 99, (12, 3, 32, 32), np.uint8), np.arange(12) % 3, "abc")
    before, adapted = snapshot(model.trunk), adapt_model(model, pile, method)
    norms = {name for name, layer in model.trunk.named_modules() if isinstance(layer, torch.nn.BatchNorm2d)}
    changed = [name.rsplit(".", 1) for name, value in snapshot(adapted.trunk).items() if not value.equal(before[name])]
    assert {layer for layer, _ in changed} == norms
    assert any(part == "weight" for _, part in changed) == (method == "adabn-s")
    inputs = adapted.trunk[1].conv1(adapted.trunk[0](torch.from_numpy(pile.inputs)))
    if method == "adabn":
        torch.testing.assert_close(adapted.trunk[1].bn1.running_mean, inputs.mean((0, 2, 3)), atol=0.2, rtol=0.2)
    torch.testing.assert_close(snapshot(model.trunk), before)


def test_adabn_is_refused_without_batch_norm(default, model):
    with pytest.raises(DuaError, match="needs batch norm"):
        adapt_model(model, default.users["mnist"]["pile"], "adabn")


def test_a_style_that_fools_the_model_is_undone_and_not_taken_for_a_favourite_class():
    random, centroids, labels = np.random.default_rng(0), torch.eye(10), np.arange(2000) % 10
    calibration = Calibration(torch.tensor(5.0), centroids, confidence=torch.tensor(0.9), likeness=torch.tensor(0.8))
    head = Head.linear(centroids, torch.zeros(10))
    model = Model(None, torch.nn.Sequential(torch.nn.Identity()), head, tuple("0123456789"), {}, calibration)
    styled = (0.5 * centroids[labels] + 0.45 * centroids[0]).numpy() + random.normal(0, 0.15, (2000, 10))
    images = examples_of(styled.astype(np.float32), labels, model.classes)
    before, after = (accuracy(class_scores(m, images), labels) for m in (model, adapt_model(model, images[:150])))
    assert after > before + 0.1
