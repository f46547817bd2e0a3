"""The summary, the plot data and the report, from exactly the configured results."""

from collections.abc import Iterable
from typing import Any

from dua.base import files
from dua.experiments.parameters import Params
from dua.experiments.report.page import Results
from dua.pipeline import paths
from dua.pipeline.runner import run


def _each(pattern: str, names: Iterable[str]) -> dict[str, Any]:
    return {name: files.read_json(paths.DETAILS / pattern.format(name)) for name in names}


def main(params: Params) -> None:
    facts = files.read_json(paths.DATA_FACTS) | {
        "seed": params.seed,
        "recipe": params.recipe,
        "kind": params.data.kind,
        "stem": params.stem.of(params.data.kind),
        "keep": params.memory.keep,
        "privacy": params.privacy,
        "weights": params.merge.weights,
        "upload_bytes": paths.upload(params.users[0]).stat().st_size,
    }
    results = Results(
        facts,
        users=_each("sets/{}/results.json", params.users),
        unseen=_each("sets/{}/results.json", params.unseen),
        ablation=files.read_json(paths.DETAILS / "ablation.json"),
        audit=files.read_json(paths.DETAILS / "audit/results.json"),
        reconstructions=(paths.DETAILS / "audit/reconstructions.png").read_bytes(),
        cohort=files.read_json(paths.DETAILS / "cohort.json"),
        baselines=_each("baselines/{}.json", params.baselines.runs),
        training=_each("training/{}.json", facts["tasks"]),
    )
    files.write_json(paths.METRICS / "summary.json", results.summary())
    for name, rows in results.plots().items():
        files.write_csv(paths.METRICS / "plots" / f"{name}.csv", rows)
    files.write_text(paths.METRICS / "report.html", results.html())


if __name__ == "__main__":
    run(main)
