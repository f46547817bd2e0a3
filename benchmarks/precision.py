"""The accuracy that a finished study's devices lose to their runtime, against PyTorch in float, with the task unknown.

Usage: python -m benchmarks.precision STUDY [LABELLED...]. Labelled folders are scored with the model for everyone.
Without any, the study's users are, with their own models.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from dua import api
from dua.base.examples import load_parts
from dua.device.observing import judge
from dua.device.piles import labelled_batches
from dua.networks.classifier.model import Model
from dua.pipeline import paths


def compare(name: str, file: Path, pixels: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Print a row, and return whether each image is right in float and on a device."""
    device, exact = api.Model.load(file), Model.load(file)
    models = replace(exact, stem=replace(exact.stem, quantised=())), device
    found = np.array([np.array(m.labels)[judge(m, m.stem.encode(pixels)).scores.argmax(1)] for m in models])
    report(name, found == labels, f"{len(device.stem.quantised)} layers in 8 bits")
    return found == labels


def report(name: str, right: np.ndarray, remark: str = "") -> None:
    (exact, device), error = 100 * right.mean(1), 100 * np.diff(right * 1, axis=0).std() / np.sqrt(right.shape[1])
    scores = f"{exact:.2f}% in float, {device:.2f}% on a device; loses {exact - device:.2f} ± {error:.2f}"
    print(f"| accuracy, {name} | {right.shape[1]:,} images | | | | | | {scores}; {remark} |", flush=True)


def main(study: Path, *folders: Path) -> None:
    results = []
    for file in () if folders else sorted((study / paths.personal("")).parent.iterdir()):
        images = load_parts(study / paths.set_images(file.stem))["score"]
        results.append(compare(file.stem, file, images.inputs, np.array(images.classes)[images.labels]))
    for folder in folders:
        stem = api.Model.load(study / paths.GENERIC).stem
        labels, pixels = map(np.concatenate, zip(*labelled_batches(stem, folder, None, ()), strict=True))
        results.append(compare(folder.name, study / paths.GENERIC, pixels, labels))
    report("all of these", np.hstack(results))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
