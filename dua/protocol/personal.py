"""What a device adds to a model: the user's pictures as the model sees them, and the correction fitted to them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dua.base.settings import Settings, Share
from dua.base.tensorfile import Arrays, Layout, Mismatch, floats, prefixed, under


class PersonalFacts(Settings):
    """Describes the tensors under `pile/`, `lessons/` and `fit/`."""

    new_classes: tuple[str, ...] = ()  # taught on the device; they follow the server's
    stated: tuple[str, ...] = ()  # the only classes that the user has, if they said so
    unrelated: bool = False  # whether the pile showed no sign of the classes
    style: Share = 0  # how much of the correction for a style applies
    taste: Share = 0  # the same for a taste for some classes


class Seen(NamedTuple):
    """Pictures as a model sees them: the features by which they are compared, and the server's scores."""

    points: np.ndarray
    scores: np.ndarray


class Lessons(NamedTuple):
    """Labelled pictures. Small copies are kept, since a newer model's backbone would give other features."""

    points: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    copies: np.ndarray  # the bytes of one JPEG file after another
    ends: np.ndarray  # where each of those files ends

    def pictures(self) -> list[bytes]:
        """Each lesson's copy."""
        return [part.tobytes() for part in np.split(self.copies, self.ends)[:-1]]


class Fit(NamedTuple):
    """The terms of the personal scores. `dua.device.learning.scoring` has the formula."""

    centre: np.ndarray  # of the user's points
    weight: np.ndarray
    bias: np.ndarray
    prior: np.ndarray  # the part of the bias that holds for any picture; far below 0 for a class that is ruled out
    scale: np.ndarray
    examples: np.ndarray  # each lesson's direction from the centre
    pushes: np.ndarray  # what a lesson adds to the scores of pictures like it
    answers: np.ndarray  # each lesson's label, as a row of zeros with a one
    origin: np.ndarray  # the centre of the server's points
    own: np.ndarray  # directions from the origin to the user's class means, for new classes first
    typical: np.ndarray  # the cosine between a user's picture and the nearest of those
    rivals: np.ndarray  # directions to the means of classes that are not new
    bars: np.ndarray  # the cosine that a new class asks for


@dataclass(frozen=True)
class Personal:
    """The fit follows from the rest, so the order of adapting and teaching does not matter."""

    facts: PersonalFacts
    pile: Seen
    lessons: Lessons
    fit: Fit

    def arrays(self) -> Arrays:
        """Its tensors, as they stand in a file."""
        parts = {"pile": self.pile._asdict(), "lessons": self.lessons._asdict(), "fit": self.fit._asdict()}
        return {key: value for name, part in parts.items() for key, value in prefixed(name, part).items()}

    @staticmethod
    def layout(facts: PersonalFacts, arrays: Arrays, classes: int, width: int) -> Layout:
        """The tensors that a file must have, with as many rows as it has pictures and means."""
        seen, taught, size, own, rivals = (
            (*arrays.get(name, np.empty(0)).shape, 0)[0]
            for name in ("pile/points", "lessons/labels", "lessons/copies", "fit/own", "fit/rivals")
        )
        new = len(facts.new_classes)
        lessons = floats(points=(taught, width), scores=(taught, classes))
        lessons |= {"labels": ((taught,), "int64"), "copies": ((size,), "uint8"), "ends": ((taught,), "int64")}
        fit = floats(centre=(width,), weight=(width, classes), bias=(classes,), prior=(classes,), scale=())
        fit |= floats(examples=(taught, width), pushes=(taught, classes), answers=(taught, classes + new))
        fit |= floats(origin=(width,), own=(max(own, new), width), typical=(), rivals=(max(rivals, 1), width))
        fit |= floats(bars=(new,))
        pile = floats(points=(seen, width), scores=(seen, classes))
        return prefixed("pile", pile) | prefixed("lessons", lessons) | prefixed("fit", fit)

    @classmethod
    def from_file(cls, facts: PersonalFacts, arrays: Arrays, classes: tuple[str, ...]) -> Self:
        """From arrays that have the `layout`. Raises `Mismatch` if a label names no class."""
        lessons, names = Lessons(**under("lessons", arrays)), (*classes, *facts.new_classes)
        if not set(lessons.labels.tolist()) <= set(range(len(names))) or not set(facts.stated) <= set(names):
            raise Mismatch("it was taught a class that it does not name")
        return cls(facts, Seen(**under("pile", arrays)), lessons, Fit(**under("fit", arrays)))
