"""Stem features of one task's images."""

from dua.base.seeds import derive
from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.pipeline.runner import run
from stages.encoding import encode


def main(params: Params, task: str) -> None:
    encode(paths.task_images(task), paths.task_features(task), params.features.distortions, derive(params.seed, task))


if __name__ == "__main__":
    run(main)
