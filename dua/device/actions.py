"""What a device does with its image files: upload, adapt and predict."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dua.base.errors import DuaError, listing, log, one_line
from dua.base.examples import Examples
from dua.base.tensorfile import check_replaceable
from dua.base.writing import destination, replacing
from dua.device.adaptation import adapt_model, method_named
from dua.device.budget import Budget
from dua.device.sending import make_upload
from dua.images.reading import read_batches
from dua.images.walking import find_classes
from dua.networks.classifier.model import Model
from dua.networks.classifier.stem import Stem
from dua.networks.release import Release
from dua.protocol.upload import UPLOAD_NAME, Privacy, Upload, UploadHeader

Images = Path | str | Iterable[Path | str]  # files and folders


class Prediction(NamedTuple):
    """An image's likeliest class, and that class's probability."""

    path: Path
    label: str
    confidence: float


def _paths(images: Images) -> list[Path]:
    return [Path(images)] if isinstance(images, Path | str) else [Path(path) for path in images]


def encode_files(stem: Stem, images: Images) -> Iterator[tuple[list[Path], np.ndarray]]:
    """The readable files and their features, a batch at a time."""
    for paths, pixels in read_batches(_paths(images), stem.architecture.preprocessing):
        yield paths, stem.encode(pixels)


def _pile(stem: Stem, images: Images, alone: bool = False) -> np.ndarray:
    """Copies of one photograph count once: the guarantee is for each image, and a copy would get round it."""
    distinct: dict[bytes, np.ndarray] = {}
    for _, pixels in read_batches(_paths(images), stem.architecture.preprocessing):
        features = [stem.encode(image[None].copy())[0] for image in pixels] if alone else stem.encode(pixels)
        distinct.update(zip((hashlib.sha256(image.tobytes()).digest() for image in pixels), features, strict=True))
    return np.stack(list(distinct.values()))


def importance(
    release: Release,
    images: Images,
    privacy: Privacy | None = None,
    budget: Budget | None = None,
    output: Path | str | None = None,
) -> Upload:
    """The upload for these unlabeled images, under fresh noise, charged to the device's budget.

    Given an `output`, it is written there, and the charge is made only once that is known to work.
    """
    privacy, budget = privacy or Privacy(), budget or Budget()
    path = None if output is None else destination(output, UPLOAD_NAME)
    if path:
        check_replaceable(path, UploadHeader)
        if path.resolve() == budget.path.resolve():
            raise DuaError(f"{path} is the privacy record; choose another name for the upload")

    if release.asks == "nothing":
        next(read_batches(_paths(images), release.stem.architecture.preprocessing))  # a wrong path is still an error
        upload = make_upload(release, np.empty(0), privacy)
        if path:
            upload.save(path)
        log.info(
            "This release has no specialists to choose from, so no upload could improve your model. "
            "This one holds nothing about your images, and spent no privacy budget."
        )
        return upload

    budget.check(privacy, release.fingerprint)
    upload = make_upload(release, _pile(release.stem, images, alone=True), privacy)
    if path:
        content = upload.to_bytes()
        with replacing(path) as partial, partial.open("wb") as file:
            file.write(bytes(len(content)))  # claims the room, and reveals nothing if the charge fails
            file.flush()
            spent = budget.spend(privacy, release.fingerprint)
            file.seek(0)
            file.write(content)
    else:
        spent = budget.spend(privacy, release.fingerprint)
    log.info("%s", one_line(_disclosure(release, privacy)))
    cost = "an unlimited amount of privacy" if privacy.epsilon is None else f"epsilon {privacy.epsilon:g}"
    log.info("It spent %s. Privacy spent so far: epsilon %.2f of %g.", cost, spent, budget.limit)
    return upload


def _disclosure(release: Release, privacy: Privacy) -> str:
    if release.asks == "counts":
        tasks = listing(release.tasks)
        if privacy.epsilon is None:
            return f"This upload reveals exactly how many pictures seem to belong to each task ({tasks}), or to none."
        return (
            f"This upload reveals roughly which tasks your pictures belong to ({tasks}), about how many each has, and "
            "how many belong to none. Noise hides whether any one picture is among them."
        )
    if privacy.epsilon is None:
        return "This upload has no noise. Your pictures can be read back from it."
    return (
        "This upload reveals faintly which classes your pictures belong to. "
        "Noise hides whether any one picture is among them."
    )


def adapt(model: Model, images: Images, method: str = "unlabeled") -> Model:
    """The model adapted to these images. A method that needs labels takes them from one subfolder per class."""
    pile = _labelled_pile(model, _paths(images)) if method_named(method).needs_labels else _pile(model.stem, images)
    adapted = adapt_model(model, pile, method)
    if adapted.correction is None and adapted.trunk is model.trunk:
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
