"""Start the chain: a new stem and untrained trunk, or the end of an earlier release."""

from dua.base import files
from dua.base.errors import DuaError
from dua.base.examples import load_parts
from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.pipeline.runner import run
from dua.server.holdings import ServerRelease
from dua.server.starting import starting_model


def main(params: Params, first_task: str) -> None:
    architecture = params.stem.of(params.data.kind)
    if params.earlier == paths.NO_RELEASE:
        train = load_parts(paths.task_images(first_task))["train"]
        starting_model(architecture, train.inputs, train.classes, params.seed).save(paths.expert(paths.START))
        files.save(paths.statistics(paths.START), "statistics", {})
        return
    earlier = ServerRelease.load(params.earlier)
    if earlier.memory is None:
        raise DuaError(f"{params.earlier} has no class statistics, so it cannot be continued; use recipe=default")
    if earlier.device.stem.architecture != architecture:
        raise DuaError(
            f"stem.{params.data.kind} must stay as in the earlier release: {earlier.device.stem.architecture}"
        )
    earlier.device.experts[-1].save(paths.expert(paths.START))
    earlier.memory.save(paths.statistics(paths.START))


if __name__ == "__main__":
    run(main)
