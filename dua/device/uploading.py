"""From a device's pictures to its upload, with the charge to its budget."""

from pathlib import Path

import numpy as np

from dua.base.errors import DuaError, listing, log, one_line
from dua.base.tensorfile import check_replaceable
from dua.base.writing import destination, replacing
from dua.device.budget import Budget
from dua.device.piles import read_pile
from dua.device.sending import make_upload
from dua.images.sources import Images, read_batches
from dua.inference.release import Release
from dua.protocol.upload import UPLOAD_NAME, Privacy, Upload, UploadHeader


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
        next(read_batches(images, release.stem.architecture.preprocessing))  # a wrong path is still an error
        upload = make_upload(release, np.empty(0), privacy)
        if path:
            upload.save(path)
        log.info(
            "This release has no specialists to choose from, so no upload could improve your model. "
            "This one holds nothing about your images, and spent no privacy budget."
        )
        return upload

    budget.check(privacy, release.fingerprint)
    upload = make_upload(release, read_pile(release.stem, images, alone=True).features, privacy)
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
