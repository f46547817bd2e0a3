"""Stem features of one user's images, or of an unseen or held-out set."""

import json
from dataclasses import replace

from dua.base.examples import load_parts, save_parts
from dua.networks.classifier.model import Model
from dua.pipeline import paths
from dua.pipeline.runner import run


def main(name: str) -> None:
    parts, stem = load_parts(paths.set_images(name)), Model.load(paths.expert(paths.START)).stem
    stem = replace(stem, quantised=tuple(json.loads(paths.PRECISION.read_bytes())))  # as a device computes them
    save_parts(
        paths.set_features(name), {key: part.with_inputs(stem.encode(part.inputs)) for key, part in parts.items()}
    )


if __name__ == "__main__":
    run(main)
