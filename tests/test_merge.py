import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dua.device.sending import make_upload
from dua.experiments.counting import accuracy
from dua.experiments.scores import class_scores
from dua.networks.averaging import weighted_mean
from dua.networks.classifier.heads import Head
from dua.networks.ensemble import Ensemble
from dua.protocol.upload import Privacy
from dua.server.personalise import Server
from dua.server.rehearsal import retrain_head
from dua.server.rules.by_importance import denoise, expert_weights, merged_model
from dua.server.serving import HeadTraining
from tests.support import timm_model


@given(st.integers(1, 5), st.integers(0, 100))
def test_against_a_loop_in_float64(experts, seed):
    random = np.random.default_rng(seed)
    weights = random.normal(size=(experts, 12)).astype(np.float32)
    importance = random.exponential(size=(experts, 12)) * (random.random((experts, 12)) < 0.5)
    pairs = [({"w": torch.tensor(w)}, {"w": torch.tensor(i)}) for w, i in zip(weights, importance, strict=True)]
    expected = [np.average(w, weights=i if i.any() else None) for w, i in zip(weights.T, importance.T, strict=True)]
    np.testing.assert_allclose(weighted_mean(pairs)["w"], expected, rtol=1e-5, atol=1e-6)


def test_federated_averaging_covers_buffers_and_keeps_counters_whole():
    states = [
        {"running_mean": torch.tensor([value]), "count": torch.tensor(count)} for value, count in ((0.0, 3), (4.0, 8))
    ]
    merged = weighted_mean(zip(states, (3.0, 1.0), strict=True))
    assert (merged["running_mean"].item(), merged["count"].item(), merged["count"].dtype) == (1, 8, torch.int64)


def test_merged_variances_are_the_mean_of_the_experts_whatever_the_importance():
    first = replace(timm_model("test_resnet", "input"), tasks={"t": ("a",)})
    second = replace(first, trunk=copy.deepcopy(first.trunk), tasks={"t": ("a",), "u": ("b", "c")})
    variances = [name for name in first.trunk.state_dict() if name.endswith("running_var")]
    for name in variances:
        second.trunk.get_buffer(name).mul_(1e-3)
    weights = [{name: torch.full_like(p, level) for name, p in first.trunk.named_parameters()} for level in (0, 9)]
    merged = merged_model(Ensemble((first, second)), weights)
    for name in variances:
        torch.testing.assert_close(merged.trunk.get_buffer(name), 0.5005 * first.trunk.get_buffer(name))


def test_the_thesis_merge_up_to_each_task(thesis):
    release = thesis.release
    upload = make_upload(release.device, thesis.users["mnist"]["pile"], Privacy(epsilon=None))
    for count in (2, 3):
        omega = torch.tensor(np.stack([upload.values[f"{t}/3.weight"] for t in range(count)])).double()
        weights = torch.stack([expert.trunk[3].weight.data for expert in release.ensemble.experts[:count]]).double()
        expected = torch.where(omega.sum(0) > 0, (omega * weights).sum(0) / omega.sum(0), weights.mean(0))
        merged = merged_model(release.ensemble, expert_weights(release, upload)[:count])
        torch.testing.assert_close(merged.trunk[3].weight.data, expected.float())


def test_fewer_images_fall_back_smoothly_to_the_servers_importance(default):
    prior = default.release.prior
    user = prior.mean + 0.1 * prior.directions[0]
    moves = [float((denoise(images * user, 5.0, prior) - prior.mean).norm()) for images in (0, 1, 10, 100, 10_000)]
    assert moves == sorted(moves)
    assert moves[0] == 0
    assert moves[2] < 0.01 < 0.09 < moves[-1] < 0.11


@pytest.mark.parametrize(("config", "expected"), [(1, [2, 5]), (2, [3, 5]), (3, [4, 5]), (5, [2, 5]), (6, [2, 5])])
def test_outputs_of_one_class_are_combined(config, expected):
    head = Head.stacked(config, torch.eye(3), torch.zeros(3), owners=[0, 1, 0])
    assert head(torch.tensor([[1.0, 5.0, 3.0]])).tolist() == [expected]


def test_each_of_six_heads_beats_the_stacked_ones_and_trains_what_it_should(thesis):
    score, merged = thesis.users["mnist"]["score"], thesis.server.merge(None)
    settings = HeadTraining(config="best", epochs=10, rate=0.02, batch=256, smoothing=0)
    model, heads = retrain_head(merged, Server.of(thesis.release, settings).release, thesis.server.rehearsal)
    hidden, before = merged.hidden(score.inputs), accuracy(class_scores(merged, score), score.labels)
    assert list(heads) == [1, 2, 3, 4, 5, 6]
    for config, head in heads.items():
        assert accuracy(head(hidden).detach().numpy(), score.labels) > before + 0.1
        assert torch.equal(head.weight, merged.head.weight) == (config == 5)
    assert model.trunk is merged.trunk
