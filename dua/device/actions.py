"""What a device does with its image files: upload, adapt and predict."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dua.base.errors import DuaError, listing, log
from dua.base.examples import Examples
from dua.base.settings import AdaptMethod, Privacy
from dua.device.adaptation.unlabeled import adapt_model
from dua.device.budget import Budget
from dua.device.sending import make_upload
from dua.images.reading import read_batches
from dua.images.walking import find_classes
from dua.networks.classifier.model import Model
from dua.networks.classifier.stem import Stem
from dua.networks.release import Release
from dua.protocol.upload import Upload

Images = Path | str | Iterable[Path | str]  # files and folders


class Prediction(NamedTuple):
    path: Path
    label: str
    confidence: float


def _paths(images: Images) -> list[Path]:
    return [Path(images)] if isinstance(images, Path | str) else [Path(path) for path in images]


def encode_files(stem: Stem, images: Images) -> Iterator[tuple[list[Path], np.ndarray]]:
    for paths, pixels in read_batches(_paths(images), stem.architecture.preprocessing):
        yield paths, stem.encode(pixels)


def _pile(stem: Stem, images: Images) -> np.ndarray:
    """Copies of one photograph count once: the guarantee is for each image, and a copy would get round it."""
    distinct: dict[bytes, np.ndarray] = {}
    for _, pixels in read_batches(_paths(images), stem.architecture.preprocessing):
        distinct.update(
            zip((hashlib.sha256(image.tobytes()).digest() for image in pixels), stem.encode(pixels), strict=True)
        )
    return np.stack(list(distinct.values()))


def importance(
    release: Release, images: Images, privacy: Privacy | None = None, budget: Budget | None = None
) -> Upload:
    """The upload for these unlabeled images, under fresh noise, charged to the device's budget."""
    privacy, budget = privacy or Privacy(), budget or Budget()
    budget.check(privacy, release.fingerprint)
    upload = make_upload(release, _pile(release.stem, images), privacy)
    log.info("privacy spent so far: epsilon %.2f of %g", budget.spend(privacy, release.fingerprint), budget.limit)
    return upload


def adapt(model: Model, images: Images, method: AdaptMethod = "unlabeled") -> Model:
    """The model adapted to these images. `adabn-s` takes labels from one subfolder per class."""
    if method == "adabn-s":
        return adapt_model(model, _labelled_pile(model, _paths(images)), method)
    adapted = adapt_model(model, _pile(model.stem, images), method)
    if method == "unlabeled" and adapted.correction is None:
        why = "these images give no safe ground to change it" if model.calibration else "it has no retrained head"
        log.info("the model stays as it is: %s", why)
    return adapted


def _labelled_pile(model: Model, folders: list[Path]) -> Examples:
    label_of = {path: name for folder in folders for name, paths in find_classes(folder).items() for path in paths}
    if unknown := set(label_of.values()) - set(model.classes):
        raise DuaError(f"the model has no class {listing(sorted(unknown))}; it has {listing(model.classes)}")
    paths, features = zip(*encode_files(model.stem, label_of), strict=True)
    labels = np.array([model.classes.index(label_of[path]) for batch in paths for path in batch])
    return Examples(np.concatenate(features), labels, np.arange(len(labels)), np.full(len(labels), -1), model.classes)


def predict(model: Model, images: Images) -> Iterator[Prediction]:
    """One choice among all classes for each readable image."""
    for paths, features in encode_files(model.stem, images):
        confidences, labels = model.scores(model.hidden(features)).softmax(1).max(1)
        for path, label, confidence in zip(paths, labels.tolist(), confidences.tolist(), strict=True):
            yield Prediction(path, model.classes[label], confidence)
