"""Turn a run's results into its summary, its plot data and its report."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined

from dua.base.settings import Kind, Settings
from dua.data.facts import DataFacts
from dua.experiments import results
from dua.experiments.counting import interval, mean_of_known, per_class
from dua.experiments.report import figures
from dua.experiments.results import Audited, BaselineResult, MemberResult, SetResults, Step
from dua.protocol.architecture import StemSettings
from dua.protocol.precision import Precision
from dua.protocol.release_file import Request
from dua.protocol.upload import Privacy
from dua.server.serving import Merging
from dua.server.specialists.plan import Verdict


class Setup(Settings):
    """The parameters that the report states, and what they made of the upload."""

    seed: int
    recipe: str
    kind: Kind
    stem: StemSettings
    keep: str
    privacy: Privacy
    merge: Merging
    adaptation: str
    asks: Request
    upload_bytes: int


@dataclass(frozen=True)
class Run:
    """Everything that one run measured."""

    data: DataFacts
    setup: Setup
    users: dict[str, SetResults]
    unseen: dict[str, SetResults]
    verdicts: dict[str, Verdict]
    precision: Precision
    ablation: dict[str, list[Step]]
    audit: dict[str, Audited]
    reconstructions: bytes
    cohort: list[MemberResult]
    baselines: dict[str, BaselineResult]
    losses: list[float]

    def summary(self) -> dict[str, dict[str, dict[str, float]]]:
        """The content of summary.json."""

        def scores(sets: dict[str, SetResults], *left_out: str) -> dict[str, dict[str, float]]:
            return {name: {k: round(v, 5) for k, v in r.summary if k not in left_out} for name, r in sets.items()}

        summary = {"users": scores(self.users), "unseen": scores(self.unseen, "task_known", "generic")}
        return summary | ({"held_out": self.held_out()} if self.data.held_out else {})

    def held_out(self) -> dict[str, dict[str, float]]:
        """The model for everyone on all test images, with the 95% interval of that accuracy."""
        scores = {}
        for name, images in self.data.held_out.items():
            (accuracy,) = (row.task_unknown for row in self.ablation[name] if row.step == results.GENERIC)
            low, high = interval(accuracy, images)
            scores[name] = {"generic": round(accuracy, 5), "low": round(low, 5), "high": round(high, 5)}
        return scores

    def mean(self, score: str) -> float:
        """One score of the summary, as the mean over users."""
        return float(np.mean([getattr(result.summary, score) for result in self.users.values()]))

    def step(self, name: str, step: str) -> Step | None:
        """One step of one user's or set's ablation."""
        return next((row for row in self.ablation[name] if row.step == step), None)

    def mean_ablation(self) -> dict[str, float]:
        """Each step's score with the task unknown, as the mean over users."""
        steps = pd.DataFrame([dict(row) for user in self.users for row in self.ablation[user]])
        return steps.groupby("step", sort=False)["task_unknown"].mean().to_dict()

    def cohort_spread(self) -> pd.DataFrame:
        """For each kind of user, how their gain over the model for everyone is spread."""
        members = pd.DataFrame(map(dict, self.cohort)).eval(
            "gain = adapted - impersonal\nadapting = adapted - personal"
        )
        return members.groupby("kind", sort=False).agg(
            users=("user", "size"),
            scored=("scored", "median"),
            accuracy=("adapted", "mean"),
            worst_accuracy=("adapted", "min"),
            gains=("gain", lambda gains: [gains.mean(), *gains.quantile([0, 0.05, 0.5, 0.95, 1])]),
            worst_adaptation=("adapting", "min"),
            worst_user=("gain", lambda gains: members["user"][gains.idxmin()]),
        )

    def plots(self) -> dict[str, pd.DataFrame]:
        """The tables behind `dvc plots show`."""
        accuracies = {
            f"{name}: {key}": getattr(result.summary, key)
            for name, result in (self.users | self.unseen).items()
            for key in ("stacked", "generic", "task_unknown", "adapted")
        }
        matrices = next(iter(self.users.values())).task_matrix
        sequence = {kind: list(map(mean_of_known, matrices.get(kind, []))) for kind in ("expert", "merged")}
        return {
            "accuracy": pd.DataFrame(accuracies.items(), columns=["score", "accuracy"]),
            "ablation": pd.DataFrame(self.mean_ablation().items(), columns=["step", "accuracy"]),
            "sequence": pd.DataFrame({"tasks": range(1, len(sequence["expert"]) + 1), **sequence}),
            "training": pd.DataFrame(enumerate(self.losses, 1), columns=["epoch", "loss"]),
        }

    def html(self) -> str:
        """The report, as one file that needs no network."""
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {
            "percent": lambda value: "" if value is None else f"{100 * value:.1f}",
            "points": lambda value: f"{round(100 * value, 1) + 0:+.1f}",
        }
        template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
        helpers = {"by_task": _by_task, "per_class": lambda matrix: per_class(np.array(matrix)), "zip": zip}
        return template.render(run=self, figures=figures, steps=results, **helpers)


def _by_task(result: SetResults, setting: str) -> str:
    accuracies = {table.model: table.accuracy for table in result.tables if table.setting == setting}
    series = {kind: [accuracies.get(f"{kind} {task}") for task in result.tasks] for kind in ("expert", "merged")}
    return figures.bars(result.tasks, series)
