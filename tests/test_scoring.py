import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from dua.experiments.analyses import analyse
from dua.experiments.audit import auc
from dua.experiments.counting import accuracy, confusion, forgetting, per_class, task_accuracies
from dua.experiments.scores import class_scores
from dua.server.rules.by_importance import expert_weights, merged_model


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_per_class_figures_match_scikit_learn(pairs):
    true, predicted = np.array(pairs).T
    rows, classes = per_class(confusion(true, predicted, 4)), range(4)
    ratios = metrics.precision_recall_fscore_support(true, predicted, labels=classes, average=None, zero_division=0)[:3]
    counts = metrics.multilabel_confusion_matrix(true, predicted, labels=classes).reshape(4, 4)
    np.testing.assert_allclose([[getattr(row, key) for row in rows] for key in ("precision", "recall", "f1")], ratios)
    assert [[row.tn, row.fp, row.fn, row.tp] for row in rows] == counts.tolist()


@given(st.integers(0, 100))
def test_task_known_matches_a_loop(seed):
    random, tasks = np.random.default_rng(seed), [[0, 1], [1, 2], [2, 0], [3, 4]]
    rows, labels = random.normal(size=(40, 8)), np.arange(40) % 3
    expected = [
        np.mean([task[int(r[2 * t + 1] > r[2 * t])] == y for r, y in zip(rows, labels, strict=True) if y in task])
        for t, task in enumerate(tasks[:3])
    ]
    assert task_accuracies(rows, labels, tasks) == [*expected, None]


def test_forgetting():
    assert forgetting([[0.9], [0.95, 0.8], [0.6, 0.85, 0.7]]) == pytest.approx((0.35 - 0.05) / 2)


@given(*[st.lists(st.integers(0, 5), min_size=1)] * 2)
def test_auc_matches_scikit_learn(positive, negative):
    expected = metrics.roc_auc_score([1] * len(positive) + [0] * len(negative), positive + negative)
    assert auc(np.array(positive), np.array(negative)) == pytest.approx(expected)


def test_the_tables_agree_with_scoring_each_model_alone(default):
    release, score = default.release, default.users["optdigits"]["score"]
    weights = expert_weights(release, None)
    merged = default.server.merge(None)
    model, heads = default.server.with_head(merged, every=True)
    results = analyse(default.server, None, model, heads, model, score, [("3", "7")], 0, {})
    tables = {(table.model, table.setting): table.accuracy for table in results.tables}
    assert len(tables) == 2 * 3 + 2 * 2 + 6 + 1
    alone = {
        ("merged t345", "stacked heads"): merged_model(release.ensemble, weights[:2]),
        ("head 4", "retrained head"): model,
    }
    for key, single in alone.items():
        assert tables[key] == accuracy(class_scores(single, score), score.labels)
    first = score.among("012")
    assert tables["expert t012", "own task"] == accuracy(class_scores(release.ensemble.experts[0], first), first.labels)

    row = next(row for row in results.unseen_tasks if (row.head, row.name) == (4, "7"))
    before, after = (np.mean(class_scores(m, score.among("7")).argmax(1) == 7) for m in (merged, model))
    assert (row.before.recall, row.after.recall) == pytest.approx((before, after))
