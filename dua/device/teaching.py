"""Add to what a model knows of its user, and fit it again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dua.base.errors import DuaError, listing
from dua.device.learning.fitting import fit_personal
from dua.device.observing import reference_of, seen
from dua.images.copies import from_copy
from dua.inference.model import Model
from dua.protocol.personal import Lessons, PersonalFacts, Seen

MOST_LESSONS = 5000  # the fit's time grows with the cube of their number


def check_room(lessons: int) -> None:
    """Refuse more lessons than a model can hold."""
    if lessons > MOST_LESSONS:
        raise DuaError(f"a model can be taught {MOST_LESSONS} pictures; for more, train on them with `dua init`")


def refit(
    model: Model, pile: Seen | None = None, lessons: Lessons | None = None, facts: PersonalFacts | None = None
) -> Model:
    """The model with the parts that are given replaced."""
    if own := model.personal:
        pile, lessons, facts = pile or own.pile, lessons or own.lessons, facts or own.facts
    reference = reference_of(model)
    none = Seen(reference.means[:0], reference.scores[:0])
    lessons = lessons or _lessons(none, [], [])
    return replace(model, personal=fit_personal(reference, pile or none, lessons, facts or PersonalFacts()))


def teach_model(model: Model, features: np.ndarray, labels: Sequence[str], copies: Sequence[bytes]) -> Model:
    """With these pictures added to its lessons. A picture that it was taught before takes its new label."""
    old, fresh = model.personal, seen(model, features)
    if old:
        fresh = Seen(*map(np.vstack, zip(old.lessons[:2], fresh, strict=True)))
        labels, copies = [*_labels(model), *labels], [*old.lessons.pictures(), *copies]
    latest = [index for _, index in sorted({copy: index for index, copy in enumerate(copies)}.items())]
    check_room(len(latest))
    new = tuple(sorted({labels[index] for index in latest} - set(model.classes)))
    position = {name: index for index, name in enumerate(model.classes + new)}
    lessons = _lessons(
        Seen(fresh.points[latest], fresh.scores[latest]),
        [position[labels[index]] for index in latest],
        [copies[index] for index in latest],
    )
    stated = tuple(name for name in old.facts.stated if name in position) if old else ()
    return refit(model, lessons=lessons, facts=PersonalFacts(new_classes=new, stated=stated))


def teach_again(model: Model, earlier: Model) -> Model:
    """With the earlier model's lessons added, as this model's stem sees their copies."""
    copies = earlier.personal.lessons.pictures() if earlier.personal else []
    if not copies:
        return model
    pixels = np.stack([from_copy(copy, model.stem.architecture.preprocessing) for copy in copies])
    return teach_model(model, model.stem.encode(pixels), _labels(earlier), copies)


def stating(model: Model, classes: Sequence[str]) -> Model:
    """The model for a user who has these classes and those that they taught; with none, for a user who may have any."""
    if unknown := [name for name in classes if name not in model.labels]:
        raise DuaError(f"the model has no class {listing(map(repr, unknown))}; it has {listing(model.labels)}")
    facts = model.personal.facts if model.personal else PersonalFacts()
    stated = tuple(name for name in model.labels if name in classes)
    return model if stated == facts.stated else refit(model, facts=facts.model_copy(update={"stated": stated}))


def _labels(model: Model) -> list[str]:
    names = model.labels
    return [names[label] for label in model.personal.lessons.labels] if model.personal else []


def _lessons(pictures: Seen, labels: Sequence[int], copies: Sequence[bytes]) -> Lessons:
    content, ends = np.frombuffer(b"".join(copies), np.uint8), np.cumsum(list(map(len, copies)), dtype=np.int64)
    return Lessons(*pictures, np.array(labels, np.int64), content, ends)
