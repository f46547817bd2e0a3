"""How a device learns its user from pictures: adapt, ask and teach."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dua.base.errors import DuaError, listing, log, one_line
from dua.base.examples import Examples
from dua.device import sentences
from dua.device.adaptation import adapt_model, method_named
from dua.device.adaptation.unlabeled import sample
from dua.device.learning.asking import most_helpful
from dua.device.observing import judge, reference_of, seen
from dua.device.piles import labelled_batches, read_pile
from dua.device.predicting import Prediction, rankings
from dua.device.teaching import check_room, stating, teach_again, teach_model
from dua.images.copies import to_copy
from dua.images.labels import class_named
from dua.images.sources import Images
from dua.inference.model import Model

_ASKED_PER_CLASS, _MOST_ASKED = 3, 30  # about what a person will label at one sitting


def adapt(model: Model, images: Images | None = None, method: str = "unlabeled", classes: Iterable[str] = ()) -> Model:
    """The model adapted to these pictures, for a user who has only `classes` if any are given.

    Both replace those of an earlier call. A method that needs labels takes a folder of classes or a CSV file.
    """
    needs_labels, stated = method_named(method).needs_labels, list(_stated(classes, model.labels))
    if images is None and not stated:
        raise DuaError("give pictures to adapt to, or the classes that you have")
    adapted = stating(model, stated)
    if images is not None:
        pile = _labelled_pile(model, images) if needs_labels else read_pile(model.stem, images).features
        adapted = stating(adapt_model(adapted, pile, method), stated)
    log.info("%s", one_line(sentences.of_adapting(model, adapted, method if images is not None else None)))
    return adapted


def _stated(given: Iterable[str], classes: Sequence[str]) -> Iterator[str]:
    """A text may list several classes between commas, unless it is a class's very name."""
    for text in [given] if isinstance(given, str) else map(str, given):
        names = [text] if text in classes else [name.strip() for name in text.split(",") if name.strip()] or [text]
        yield from (class_named(name, classes) for name in names)


def _labelled_pile(model: Model, labelled: Images) -> Examples:
    names, features = list[str](), []
    for labels, pixels in labelled_batches(model.stem, labelled, None, model.classes):
        if unknown := set(labels) - set(model.classes):
            raise DuaError(f"the model has no class {listing(sorted(unknown))}; it has {listing(model.classes)}")
        names += labels
        features.append(model.stem.encode(pixels))
    positions, count = np.array(list(map(model.classes.index, names))), len(names)
    return Examples(np.concatenate(features), positions, np.arange(count), np.full(count, -1), model.classes)


def teach(
    model: Model, labelled: Images | None = None, labels: Iterable[object] | None = None, earlier: Model | None = None
) -> Model:
    """The model with more lessons: a folder of classes or a CSV file, or pictures and their `labels`.

    It also takes over what the model `earlier` was taught, for which the original pictures are not needed.
    """
    if labelled is None and not (earlier and earlier.personal and len(earlier.personal.lessons.labels)):
        raise DuaError("give labelled pictures, or an earlier model that was taught some")
    reference_of(model)  # refuses a model that cannot learn, before any picture is read
    taught = teach_again(model, earlier) if earlier else model
    if labelled is not None:
        names, features, copies = list[str](), [], list[bytes]()
        for batch, pixels in labelled_batches(model.stem, labelled, labels, taught.labels):
            names += batch
            check_room(len(names))
            features.append(model.stem.encode(pixels))
            copies += map(to_copy, pixels)
        taught = teach_model(taught, np.concatenate(features), names, copies)
    log.info("%s", one_line(sentences.of_teaching(model, taught)))
    return taught


def ask(model: Model, images: Images, count: int | None = None) -> list[Prediction]:
    """The pictures whose labels would help most, the most helpful first, each with the model's guess."""
    if count is not None and count < 1:
        raise DuaError(f"`count` must be at least 1, not {count}")
    places, features = read_pile(model.stem, images)
    sampled = np.array(sample(features))
    points = seen(model, features[sampled]).points
    taught = model.personal.lessons.points if model.personal else points[:0]
    count = count or min(_MOST_ASKED, _ASKED_PER_CLASS * len(model.labels))
    chosen = sampled[most_helpful(points, judge(model, features[sampled]).scores, taught, count)]
    if not len(chosen):
        log.info("The model has been taught all of these pictures.")
    ranked = rankings(model, [places[index] for index in chosen], features[chosen], 1)
    return [Prediction(path, *top[0]) for path, top in ranked]
