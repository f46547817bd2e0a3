"""Every table of the thesis for one set of images, from one forward pass per trunk."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from dua.base.examples import Examples
from dua.base.files import Row
from dua.experiments.counting import (
    accuracy,
    confusion,
    forgetting,
    per_class,
    split_rows,
    task_accuracies,
    within_task,
)
from dua.experiments.scores import class_scores, expert_head_scores, task_members
from dua.networks.averaging import Weight
from dua.networks.classifier.heads import Head
from dua.networks.classifier.model import Model
from dua.server.holdings import ServerRelease
from dua.server.rules.by_importance import merged_model

_RATIOS = ("precision", "recall", "f1")


@torch.no_grad()
def analyse(
    server: ServerRelease,
    weights: Sequence[Weight],
    model: Model,
    heads: Mapping[int, Head],
    adapted: Model,
    images: Examples,
    unseen_tasks: Sequence[Sequence[str]],
) -> Row:
    """`model` is the merge of all experts by `weights`, under its retrained head."""
    release, labels = server.device, images.labels
    classes, tasks, stacked = release.classes, task_members(release), release.stacked_head()
    hidden, tables, matrices = model.hidden(images.inputs), list[Row](), dict[str, list]()

    def record(model_name: str, setting: str, true: np.ndarray, predicted: np.ndarray, among: Sequence[int]) -> None:
        if len(true):
            matrix = confusion(true, predicted, len(classes))[np.ix_(among, among)]
            facts = {"model": model_name, "setting": setting, "accuracy": float(np.mean(true == predicted))}
            tables.append(facts | {"classes": [classes[i] for i in among], "confusion": matrix.tolist()})

    everything = range(len(classes))
    for index, name in enumerate(release.tasks):
        own = release.experts[index].hidden(images.inputs)
        if index == len(tasks) - 1:
            merged = hidden
        else:
            merged = merged_model(server, weights[: index + 1]).hidden(images.inputs) if index else own
        for kind, outputs in (("expert", own), ("merged", merged)):
            rows = stacked.rows(outputs)
            matrices.setdefault(kind, []).append(task_accuracies(rows.numpy(), labels, tasks)[: index + 1])
            if kind == "expert" or index:  # the first task has no merge
                own_task = within_task(split_rows(rows.numpy(), tasks)[index], labels, tasks[index])
                record(f"{kind} {name}", "own task", *own_task, tasks[index])
                record(f"{kind} {name}", "stacked heads", labels, stacked.combine(rows).argmax(1).numpy(), everything)

    predictions = {config: head(hidden).argmax(1).numpy() for config, head in heads.items()}
    for config, predicted in predictions.items():
        record(f"head {config}", "retrained head", labels, predicted, everything)
    same_trunk = all(map(torch.equal, adapted.trunk.state_dict().values(), model.trunk.state_dict().values()))
    adapted_scores = adapted.scores(hidden).numpy() if same_trunk else class_scores(adapted, images)
    record("adapted", "retrained head", labels, adapted_scores.argmax(1), everything)

    before = stacked(hidden).argmax(1).numpy()
    return {
        "images": len(images),
        "tasks": list(release.tasks),
        "summary": expert_head_scores(release, hidden, labels)
        | {"task_unknown": accuracy(model.scores(hidden).numpy(), labels), "adapted": accuracy(adapted_scores, labels)},
        "tables": tables,
        "task_matrix": matrices,
        "forgetting": {kind: forgetting(matrix) for kind, matrix in matrices.items()},
        "unseen_tasks": [
            row for task in unseen_tasks for row in _unseen_task(task, classes, labels, before, predictions)
        ],
    }


def _unseen_task(
    task: Sequence[str],
    classes: tuple[str, ...],
    labels: np.ndarray,
    before: np.ndarray,
    after: Mapping[int, np.ndarray],
) -> list[Row]:
    """Only this task's images, with all outputs competing."""
    members = [classes.index(name) for name in task if name in classes]
    own, rows = np.isin(labels, members), []
    old = per_class(confusion(labels[own], before[own], len(classes)))
    for config, predicted in after.items():
        new = per_class(confusion(labels[own], predicted[own], len(classes)))
        for member in members:
            rows.append(
                {"task": " ".join(task), "head": config, "class": classes[member]}
                | {f"{key}_before": value for key, value in old[member].items()}
                | {f"{key}_after": value for key, value in new[member].items()}
                | {f"{key}_change": new[member][key] - old[member][key] for key in _RATIOS}
            )
    return rows
