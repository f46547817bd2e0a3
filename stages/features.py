"""Stem features of one task's images."""

from dua.core.seeds import derive
from stages.common import paths
from stages.common.runner import run
from stages.common.schema import Params
from stages.encoding import encode


def main(params: Params, task: str) -> None:
    encode(paths.task_images(task), paths.task_features(task), params.features.distortions, derive(params.seed, task))


if __name__ == "__main__":
    run(main)
