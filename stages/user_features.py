"""Stem features of one user's images, or of an unseen or held-out set."""

from dua.experiments.parameters import Params
from dua.pipeline import paths
from dua.pipeline.runner import run
from stages.encoding import encode


def main(_: Params, name: str) -> None:
    encode(paths.set_images(name), paths.set_features(name))


if __name__ == "__main__":
    run(main)
