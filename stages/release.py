"""Gather exactly the configured experts, and measure the server's own importance."""

from dua.base.examples import Examples, load_parts
from dua.experiments.parameters import Params
from dua.networks.classifier.model import Model
from dua.networks.release import Release
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.holdings import ServerRelease
from dua.server.memory import Memory


def main(params: Params) -> None:
    names = [task.name for task in params.tasks]
    earlier = () if params.earlier == paths.NO_RELEASE else Release.load(params.earlier).experts
    experts = [*earlier, *(Model.load(paths.expert(name)) for name in names)]
    past: Memory | list[Examples]
    if params.memory.keep == "statistics":
        past = Memory.load(paths.statistics(names[-1]))
    else:
        past = [load_parts(paths.task_features(name))["train"] for name in names]
    ServerRelease.build(experts, past, params.importance, params.merge.sharpness, params.seed).save(paths.RELEASE)


if __name__ == "__main__":
    run(main)
