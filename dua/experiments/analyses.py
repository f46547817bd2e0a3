"""Every table of the thesis for one set of images, from one forward pass per trunk."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from dua.base.examples import Examples
from dua.experiments.counting import (
    accuracy,
    confusion,
    forgetting,
    per_class,
    split_rows,
    task_accuracies,
    within_task,
)
from dua.experiments.results import Scores, SetResults, Table, UnseenClass
from dua.experiments.scores import class_scores, stacked_scores, task_members
from dua.inference import model as stored
from dua.networks.classifier.heads import Head
from dua.networks.classifier.model import Model
from dua.protocol.upload import Upload
from dua.server.personalise import Server
from dua.server.rules import RULES, rule_of
from dua.server.rules.by_importance import expert_weights, merged_model

Matrices = dict[str, list[list[float | None]]]


@torch.no_grad()
def analyse(
    server: Server,
    upload: Upload | None,
    model: Model,
    heads: Mapping[int, Head],
    adapted: stored.Model,
    images: Examples,
    unseen_tasks: Sequence[Sequence[str]],
    generic: float,
    taught: dict[int, float],
) -> SetResults:
    """`model` is the upload's, `images` are its stem's features, and `generic` is the model for everyone's score."""
    classes, labels, hidden = model.classes, images.labels, model.hidden(images.inputs)
    stacked = model.head if model.stem.specialised else server.release.ensemble.stacked_head()
    tables, matrices = list[Table](), Matrices()
    if rule_of(server.release) is RULES["importance"]:  # the thesis's tables follow its merge, task by task
        tables, matrices = _sequence(server, upload, hidden, images)

    predictions = {config: head(hidden).argmax(1).numpy() for config, head in heads.items()}
    tables += [_table(f"head {c}", "retrained head", labels, found, classes) for c, found in predictions.items()]
    adapted_scores = class_scores(adapted, images)
    tables.append(_table("adapted", "retrained head", labels, adapted_scores.argmax(1), classes))

    as_they_are, before = stacked_scores(stacked, model.tasks, hidden, labels), stacked(hidden).argmax(1).numpy()
    return SetResults(
        images=len(images),
        tasks=list(model.tasks),
        summary=Scores(
            task_known=as_they_are.known,
            stacked=as_they_are.unknown,
            task_unknown=accuracy(model.scores(hidden.numpy()), labels),
            adapted=accuracy(adapted_scores, labels),
            generic=generic,
        ),
        taught=taught,
        head_config=model.head.config,
        tables=tables,
        task_matrix=matrices,
        forgetting={kind: forgetting(matrix) for kind, matrix in matrices.items()},
        unseen_tasks=[row for task in unseen_tasks for row in _unseen_task(task, classes, labels, before, predictions)],
    )


def _table(
    model: str, setting: str, true: np.ndarray, found: np.ndarray, classes: Sequence[str], among: Sequence[int] = ()
) -> Table:
    among = among or range(len(classes))
    matrix = confusion(true, found, len(classes))[np.ix_(among, among)].tolist()
    names = [classes[index] for index in among]
    return Table(model=model, setting=setting, accuracy=float(np.mean(true == found)), classes=names, confusion=matrix)


def _sequence(server: Server, upload: Upload | None, last: Tensor, images: Examples) -> tuple[list[Table], Matrices]:
    """Each expert, and the merge up to it, under the experts' own heads. `last` is the whole merge's outputs."""
    ensemble, weights = server.release.ensemble, expert_weights(server.release, server.heeded(upload))
    labels, classes, tasks, stacked = (
        images.labels,
        ensemble.classes,
        task_members(ensemble.tasks),
        ensemble.stacked_head(),
    )
    tables, matrices = list[Table](), Matrices()
    for index, name in enumerate(ensemble.tasks):
        own = ensemble.experts[index].hidden(images.inputs)
        if index == len(tasks) - 1:
            merged = last
        else:
            merged = merged_model(ensemble, weights[: index + 1]).hidden(images.inputs) if index else own
        for kind, outputs in (("expert", own), ("merged", merged)):
            rows = stacked.rows(outputs)
            matrices.setdefault(kind, []).append(task_accuracies(rows.numpy(), labels, tasks)[: index + 1])
            if kind == "expert" or index:  # the first task has no merge
                true, found = within_task(split_rows(rows.numpy(), tasks)[index], labels, tasks[index])
                if len(true):
                    tables.append(_table(f"{kind} {name}", "own task", true, found, classes, tasks[index]))
                found = stacked.combine(rows).argmax(1).numpy()
                tables.append(_table(f"{kind} {name}", "stacked heads", labels, found, classes))
    return tables, matrices


def _unseen_task(
    task: Sequence[str],
    classes: tuple[str, ...],
    labels: np.ndarray,
    before: np.ndarray,
    after: Mapping[int, np.ndarray],
) -> list[UnseenClass]:
    """Only this task's images, with all outputs competing."""
    members = [classes.index(name) for name in task if name in classes]
    own, rows = np.isin(labels, members), []
    old = per_class(confusion(labels[own], before[own], len(classes)))
    for config, predicted in after.items():
        new = per_class(confusion(labels[own], predicted[own], len(classes)))
        rows += [
            UnseenClass(task=" ".join(task), head=config, name=classes[m], before=old[m], after=new[m]) for m in members
        ]
    return rows
