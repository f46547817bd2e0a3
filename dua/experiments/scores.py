"""The headline scores of one model on one set of images."""

import numpy as np
import torch
from torch import Tensor

from dua.base.examples import Examples
from dua.base.files import Row
from dua.experiments.counting import accuracy, mean_of_known, task_accuracies
from dua.networks.classifier.model import Model
from dua.networks.release import Release


def task_members(release: Release) -> list[list[int]]:
    return [[release.classes.index(name) for name in classes] for classes in release.tasks.values()]


@torch.no_grad()
def expert_head_scores(release: Release, hidden: Tensor, labels: np.ndarray) -> Row:
    """The two scores that use the experts' heads as they are. Task known is the mean over tasks."""
    head = release.stacked_head()
    rows = head.rows(hidden)
    return {
        "task_known": mean_of_known(task_accuracies(rows.numpy(), labels, task_members(release))),
        "stacked": accuracy(head.combine(rows).numpy(), labels),
    }


def all_class_scores(release: Release, scores: np.ndarray, classes: tuple[str, ...], labels: np.ndarray) -> Row:
    """For a model with one head, which knows `classes`. With the task known it chooses among that task's."""
    aligned = np.full((len(scores), len(release.classes)), -np.inf, np.float32)
    aligned[:, [release.classes.index(name) for name in classes]] = scores
    tasks = task_members(release)
    known = task_accuracies(aligned[:, np.concatenate(tasks)], labels, tasks)
    return {"task_known": mean_of_known(known), "task_unknown": accuracy(aligned, labels)}


def class_scores(model: Model, examples: Examples) -> np.ndarray:
    return model.scores(model.hidden(examples.inputs)).numpy()
