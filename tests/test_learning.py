"""The device's mathematics, against naive versions and on made-up features whose truth is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dua.base.rows import UNLABELLED, softmax, unit
from dua.device.learning import lessons
from dua.device.learning.asking import most_helpful
from dua.device.learning.explanation import explain
from dua.device.learning.fitting import Reference, fit_personal
from dua.device.learning.frequencies import evening, favouring
from dua.device.learning.scoring import personal_scores
from dua.device.learning.selftraining import Ridge
from dua.protocol.personal import Lessons, PersonalFacts, Seen

CLASSES, WIDTH = 6, 40
EVEN = np.full(CLASSES, 1 / CLASSES, np.float32)
MEANS = np.eye(WIDTH, dtype=np.float32)[:CLASSES]
REFERENCE = Reference(tuple("abcdef"), MEANS, 7 * MEANS[:, :CLASSES], EVEN)


def pictures(labels, seed=0, strength=1.0, offset=0.0, noise=0.12):
    """A style weakens each class's own direction, moves all pictures toward the first class, and adds a look."""
    look = np.eye(WIDTH)[0] + np.eye(WIDTH)[-1]
    points = strength * np.eye(WIDTH)[labels] + offset * look
    points = (points + np.random.default_rng(seed).normal(0, noise, points.shape)).astype(np.float32)
    return Seen(points, 7 * points[:, :CLASSES])


def fitted(pile=None, taught=None, labels=(), **facts):
    none = pictures(np.arange(0))
    known = Lessons(*(taught or none), np.array(labels, np.int64), None, None)
    return fit_personal(REFERENCE, pile or none, known, PersonalFacts(**facts))


def accuracy(personal, labels, **style):
    return np.mean(personal_scores(personal.fit, *pictures(labels, 99, **style))[0].argmax(1) == labels)


def explained(seen):
    return explain(seen.scores, np.full(len(seen.scores), UNLABELLED), REFERENCE.scores, EVEN)


def test_a_style_is_not_taken_for_a_taste_nor_a_taste_for_a_style():
    styled = explained(pictures(np.arange(600) % CLASSES, strength=0.5, offset=0.4))
    assert (styled.style, styled.taste, styled.offset.argmax()) == (1, 0, 0)
    tasteful = explained(pictures(np.repeat([0, 1, 2], [420, 120, 60])))
    assert (tasteful.style, tasteful.taste) == (0, 1)
    np.testing.assert_allclose(tasteful.frequencies, [0.7, 0.2, 0.1, 0, 0, 0], atol=0.01)
    assert explained(pictures(np.zeros(600, int), strength=0)) is None


@pytest.mark.parametrize("held", [range(CLASSES), (1, 2)])
def test_a_style_that_fools_the_model_is_undone(held):
    labels, style = np.resize(held, 300), {"strength": 0.5, "offset": 0.45}
    assert accuracy(fitted(), labels, **style) < 0.75
    assert accuracy(fitted(pictures(labels, **style)), labels, **style) > 0.95


def test_a_missing_class_is_less_likely_but_wins_on_clear_evidence_unless_it_is_ruled_out():
    pile, doubtful = pictures(np.zeros(200, int)), (0.5 * MEANS[0] + 0.6 * MEANS[1])[None]
    assert personal_scores(fitted(pile).fit, doubtful, 7 * doubtful[:, :CLASSES])[0].argmax() == 0
    assert accuracy(fitted(pile), np.ones(100, int)) > 0.95
    assert accuracy(fitted(pile, stated=("a", "c")), np.ones(100, int)) == 0


def test_leaving_one_out_is_fitting_without_it():
    random = np.random.default_rng(0)
    directions, chances = unit(random.normal(size=(12, 5))), softmax(random.normal(size=(12, 3)))
    labels, targets = np.array([0, 1] + [UNLABELLED] * 10), chances - chances.mean(0)
    for index, found in enumerate(Ridge(directions, labels).fit(chances)[1]):
        others = np.arange(12) != index
        kernel = directions[others] @ directions[others].T + np.diag(np.where(labels < 0, 3.0, 0.75)[others])
        naive = directions[index] @ directions[others].T @ np.linalg.solve(kernel, targets[others])
        np.testing.assert_allclose(found, naive, atol=1e-5)


def test_evening_solves_its_equation_and_a_taste_is_bounded():
    scores = np.random.default_rng(0).normal(size=(500, CLASSES)) + np.arange(CLASSES) / 2
    bias = evening(scores, EVEN, 3)
    shares = (softmax(scores + bias).sum(0) + 1) / (500 + CLASSES)
    np.testing.assert_allclose(bias, -3 * np.log(CLASSES * shares), atol=1e-3)
    np.testing.assert_allclose(favouring(np.array([0.8, 0.2, 1e-9]), np.full(3, 1 / 3)), [0, np.log(0.25), -2.3])


def test_lessons_that_contradict_each_other_push_less():
    labels = np.repeat([0, 1], 10)
    seen = pictures(labels, strength=0.3)
    agreeing, mixed = (
        abs(lessons.pushes(unit(seen.points), given, seen.scores)).mean() for given in (labels, np.arange(20) % 2)
    )
    assert mixed < agreeing


def test_corrections_of_two_classes_make_no_other_class_rarer():
    labels = np.repeat([0, 1], 10)
    assert not fitted(None, pictures(labels), labels).fit.prior.any()
    assert fitted(pictures(labels)).fit.prior.min() < -1


def test_one_wrong_label_among_ten_does_little_harm():
    labels, everything = np.arange(10) % CLASSES, np.arange(600) % CLASSES
    assert accuracy(fitted(None, pictures(labels), [3, *labels[1:]]), everything) > 0.98


@pytest.mark.parametrize("pile", [None, pictures(np.arange(140) % 7)])
def test_a_new_class_is_found_and_takes_nothing_from_the_others(pile):
    personal = fitted(pile, pictures(np.full(5, CLASSES), 1), [CLASSES] * 5, new_classes=("new",))
    assert accuracy(personal, np.full(200, CLASSES)) > 0.9
    assert accuracy(personal, np.arange(600) % CLASSES) > 0.99


def test_asking_covers_each_doubtful_group_and_passes_over_what_was_taught():
    groups = np.repeat([0, 1, 2, 3], 30)
    points, scores = pictures(groups).points, np.outer(groups == 3, [30, 0])
    chosen = most_helpful(points, scores, points[:0], 3)
    assert sorted(groups[chosen]) == [0, 1, 2]
    assert not set(most_helpful(points, scores, points[chosen], 200)) & set(chosen)


@given(st.integers(0, 30), st.lists(st.integers(0, CLASSES), max_size=6), st.sets(st.sampled_from("abcdef")), st.data())
def test_any_pile_and_lessons_give_finite_scores_and_each_lesson_its_label(count, labels, stated, data):
    style = {"strength": data.draw(st.floats(0, 2)), "offset": data.draw(st.floats(0, 2))}
    pile = pictures(np.arange(count) % 3, noise=data.draw(st.sampled_from([0, 0.1, 1])), **style)
    taught, new = pictures(np.arange(len(labels)) % CLASSES, 1), ("new",) * (CLASSES in labels)
    personal = fitted(pile, taught, labels, new_classes=new, stated=tuple(stated))
    assert all(np.isfinite(term).all() for term in (*personal.fit, *personal_scores(personal.fit, *pile)))
    assert personal_scores(personal.fit, *taught)[0].argmax(1).tolist() == labels
