"""What each step adds: every way to merge, with the experts' heads and with a retrained one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dua.base.examples import Examples
from dua.base.files import Arrays, Row
from dua.base.settings import AdaptMethod
from dua.device.adaptation.unlabeled import adapt_model
from dua.experiments.counting import accuracy
from dua.experiments.scores import all_class_scores, class_scores, expert_head_scores
from dua.networks.classifier.model import Model
from dua.server.personalise import Server
from dua.server.rules.by_importance import merged_model


@dataclass(frozen=True)
class Ablation:
    server: Server
    joint: Model
    probe: Arrays
    adaptation: AdaptMethod

    @cached_property
    def _impersonal(self) -> dict[str, Model]:
        release, experts = self.server.release, len(self.server.release.device.experts)
        return {
            "last expert": self.server.with_head(merged_model(release, [0.0] * (experts - 1) + [1.0])),
            "plain mean": self.server.with_head(merged_model(release, [1.0] * experts)),
            "server importance": self.server.personalise(None),
        }

    def rows(self, personal: Mapping[str, Model], parts: Mapping[str, Examples]) -> list[Row]:
        """`personal` holds this user's models, of which "own importance" is adapted."""
        release, rows = self.server.release.device, []
        score = parts["score"].among(release.classes)
        for step, model in (self._impersonal | dict(personal)).items():
            hidden = model.hidden(score.inputs)
            unknown = accuracy(model.scores(hidden).numpy(), score.labels)
            rows.append({"step": step, **expert_head_scores(release, hidden, score.labels), "task_unknown": unknown})
        if len(parts["pile"]):
            adapted = adapt_model(personal["own importance"], parts["pile"], self.adaptation, self.server.seed)
            rows.append(
                {"step": "plus adaptation", "task_unknown": accuracy(class_scores(adapted, score), score.labels)}
            )
        bounds = {"joint training": class_scores(self.joint, score)}
        if self.probe:
            bounds["linear probe"] = score.inputs @ self.probe["weight"].T + self.probe["bias"]
        for step, scores in bounds.items():
            rows.append({"step": step, **all_class_scores(release, scores, self.joint.classes, score.labels)})
        return rows
