"""Gather exactly the configured experts, and measure the server's own importance."""

from dua.core.examples import Examples, load_parts
from dua.models.model import Model
from dua.models.release import Release
from dua.server.memory import Memory
from dua.server.release import ServerRelease
from stages.common import paths
from stages.common.runner import run
from stages.common.schema import Params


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
