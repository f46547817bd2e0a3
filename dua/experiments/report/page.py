"""Turn a run's results into its summary, its plot data and its report."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jinja2 import Environment, StrictUndefined

from dua.base.files import Row
from dua.experiments.counting import mean_of_known, per_class
from dua.report import figures


@dataclass(frozen=True)
class Results:
    facts: Row  # of the data and the parameters
    users: dict[str, Row]
    unseen: dict[str, Row]
    ablation: dict[str, list[Row]]
    audit: Row
    reconstructions: bytes
    cohort: list[Row]
    baselines: dict[str, Row]
    training: dict[str, list[Row]]

    def summary(self) -> Row:
        def scores(sets: dict[str, Row], *left_out: str) -> Row:
            return {
                name: {k: round(v, 5) for k, v in r["summary"].items() if k not in left_out} for name, r in sets.items()
            }

        return {"users": scores(self.users), "unseen": scores(self.unseen, "task_known")}

    def mean(self, score: str) -> float:
        return float(np.mean([result["summary"][score] for result in self.users.values()]))

    def step(self, name: str, step: str) -> Row:
        return next((row for row in self.ablation[name] if row["step"] == step), {})

    def mean_ablation(self) -> dict[str, float]:
        steps = [row["step"] for row in self.ablation[next(iter(self.users))]]
        return {s: mean_of_known([self.step(user, s).get("task_unknown") for user in self.users]) for s in steps}

    def cohort_spread(self) -> list[Row]:
        rows = []
        for kind in dict.fromkeys(row["kind"] for row in self.cohort):
            members = [row for row in self.cohort if row["kind"] == kind]
            impersonal, personal, adapted = (
                np.array([m[key] for m in members]) for key in ("impersonal", "personal", "adapted")
            )
            gains = adapted - impersonal
            rows.append(
                {
                    "kind": kind,
                    "users": len(members),
                    "scored": int(np.median([member["scored"] for member in members])),
                    "accuracy": adapted.mean(),
                    "worst_accuracy": adapted.min(),
                    "gains": [gains.mean(), *np.quantile(gains, [0, 0.05, 0.5, 0.95, 1])],
                    "worst_adaptation": (adapted - personal).min(),
                    "worst_user": members[int(gains.argmin())]["user"],
                }
            )
        return rows

    def plots(self) -> dict[str, list[Row]]:
        everyone, matrices = self.users | self.unseen, next(iter(self.users.values()))["task_matrix"]
        losses = [epoch["loss"] for history in self.training.values() for epoch in history]
        return {
            "accuracy": [
                {"score": f"{name}: {key}", "accuracy": result["summary"][key]}
                for name, result in everyone.items()
                for key in ("stacked", "task_unknown", "adapted")
            ],
            "ablation": [{"step": step, "accuracy": value} for step, value in self.mean_ablation().items()],
            "sequence": [
                {"tasks": count, "expert": mean_of_known(expert), "merged": mean_of_known(merged)}
                for count, (expert, merged) in enumerate(zip(matrices["expert"], matrices["merged"], strict=True), 1)
            ],
            "training": [{"epoch": epoch, "loss": loss} for epoch, loss in enumerate(losses, 1)],
        }

    def html(self) -> str:
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        environment.filters |= {
            "percent": lambda value: "" if value is None else f"{100 * value:.1f}",
            "points": lambda value: f"{round(100 * value, 1) + 0:+.1f}",
        }
        template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
        return template.render(
            run=self, figures=figures, by_task=_by_task, per_class=lambda matrix: per_class(np.array(matrix)), zip=zip
        )


def _by_task(result: Row, setting: str) -> str:
    accuracies = {table["model"]: table["accuracy"] for table in result["tables"] if table["setting"] == setting}
    tasks = result["tasks"]
    return figures.bars(tasks, {kind: [accuracies.get(f"{kind} {t}") for t in tasks] for kind in ("expert", "merged")})
