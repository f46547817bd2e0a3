import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from dua.base.errors import DuaError
from dua.base.settings import Privacy
from dua.device.budget import Budget
from dua.device.privacy import SENSITIVITY, choose_images, noise_multiplier
from dua.device.sending import make_upload
from dua.experiments.audit import Audit
from dua.networks.importance import unit_importance
from dua.server.memory import IMAGES_PER_RANK, SMALLEST_CLUSTER, Memory
from tests.support import examples_of, recipe


@pytest.mark.parametrize(("epsilon", "delta"), [(1, 1e-5), (0.1, 1e-8), (8, 1e-5)])
def test_the_noise_gives_exactly_the_stated_delta(epsilon, delta):
    sigma = noise_multiplier(epsilon, delta)
    exact = norm.cdf(0.5 / sigma - epsilon * sigma) - np.exp(epsilon) * norm.cdf(-0.5 / sigma - epsilon * sigma)
    assert exact == pytest.approx(delta, rel=1e-4)


@given(st.sampled_from([0, 1e-20, 1, 1e20, np.nan]))
def test_no_two_images_differ_by_more_than_the_sensitivity(default, scale):
    features = scale * torch.from_numpy(default.users["mnist"]["pile"].inputs[:30])
    rows = unit_importance(default.release.device.experts, features, "mas")
    assert rows.min() >= 0
    assert rows.norm(dim=1).max() <= 1 + 1e-12
    assert torch.cdist(rows, rows).max() <= SENSITIVITY


def test_an_images_row_does_not_depend_on_the_others(thesis):
    features, experts = torch.from_numpy(thesis.users["mnist"]["pile"].inputs[:9]), thesis.release.device.experts
    together, alone = unit_importance(experts, features, "mas")[:1], unit_importance(experts, features[:1], "mas")
    torch.testing.assert_close(together, alone, rtol=0, atol=1e-6)


@given(st.lists(st.integers(0, 4)), st.integers(1, 3))
def test_no_class_gives_more_than_its_share(predicted, share):
    predicted = np.array(predicted, int)
    chosen = choose_images(predicted, share, random.Random(0))
    assert len(set(chosen)) == len(chosen)
    assert (np.bincount(predicted[chosen], minlength=5) == np.bincount(predicted, minlength=5).clip(0, share)).all()


@pytest.mark.parametrize("name", ["default", "thesis"])
def test_noise_is_fresh_and_full_size_whatever_is_seeded(name, request):
    learned = request.getfixturevalue(name)
    release, pile = learned.release.device, learned.users["mnist"]["pile"]

    def units(seed=None):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        return make_upload(release, pile, Privacy(), seed).values["units"]

    assert float((units() - units()).std()) == pytest.approx(2**0.5 * SENSITIVITY * 3.7306, rel=0.2)
    assert torch.equal(units(seed=1), units(seed=1))


def test_the_budget_composes_uploads_and_then_refuses(tmp_path):
    spent = [Budget(3, tmp_path / "record").spend(Privacy(), "release") for _ in range(7)]
    assert spent[0] == pytest.approx(1)
    assert spent == sorted(set(spent))
    with pytest.raises(DuaError, match="past the budget of 3"):
        Budget(3, tmp_path / "record").spend(Privacy(), "another release")
    assert Budget(float("inf"), tmp_path / "record").spend(Privacy(epsilon=None), "release") == float("inf")


def test_a_damaged_record_is_not_taken_for_an_empty_one(tmp_path):
    (tmp_path / "record").write_text('{"uploads": [{')
    with pytest.raises(DuaError, match="damaged"):
        Budget(3, tmp_path / "record").spend(Privacy(), "release")


@pytest.mark.parametrize("name", ["default", "thesis"])
def test_attacks_break_the_thesis_upload_and_not_ours(name, request):
    learned = request.getfixturevalue(name)
    features, pixels = learned.users["mnist"], learned.pixels["mnist"]
    exposed = Audit(learned.release.device, Privacy(epsilon=None), features["pile"], features["score"][:200], 40, 0)
    for audit, low, high in ((exposed, 0.6, 1), (replace(exposed, privacy=Privacy()), 0.4, 0.6)):
        reconstruction, _ = audit.reconstruction(pixels["pile"].inputs, pixels["score"].inputs[:200])
        for attack in (reconstruction, audit.membership(), audit.favourites()):
            assert low <= attack["score"] <= high


@given(st.integers(1, 700), st.integers(1, 3))
def test_statistics_stay_far_below_their_images_in_rank(images, copies):
    features = np.random.default_rng(images).standard_cauchy((images * copies, 20)).astype(np.float32)
    examples = replace(examples_of(features, [0] * len(features), "a"), ids=np.arange(len(features)) % images)
    memory = Memory(recipe("default").memory.digits).learn(examples)
    for gaussian in memory.gaussians:
        assert len(gaussian.factors) * IMAGES_PER_RANK <= gaussian.images
        assert gaussian.images >= min(images, SMALLEST_CLUSTER)
    assert len(memory.learn(examples).gaussians) == len(memory.gaussians)


def test_replay_has_the_moments_of_the_images():
    random = np.random.default_rng(0)
    features = (random.normal(size=(4000, 3)) @ random.normal(size=(3, 6)) + 5).astype(np.float32)
    settings = recipe("default").memory.digits.model_copy(update={"spread": 1, "pooling": 0})
    drawn = Memory(settings).learn(examples_of(features, [0] * 4000, "a")).draw("a", 20_000).inputs
    np.testing.assert_allclose(drawn.mean(0), features.mean(0), atol=0.05)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(features.T), atol=0.15)
