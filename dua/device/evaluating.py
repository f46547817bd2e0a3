"""How a model does on labelled pictures."""

from collections import Counter
from collections.abc import Iterable

from dua.base.errors import listing, log, one_line
from dua.base.settings import Settings
from dua.device.observing import judge
from dua.device.piles import labelled_batches
from dua.images.copies import to_copy
from dua.images.sources import Images
from dua.inference.model import Model

_CONFUSIONS_SHOWN = 10


class Confusion(Settings):
    """How many pictures with this label were taken for another class."""

    label: str
    taken_for: str
    count: int


class Evaluation(Settings):
    """Accuracy and recall are fractions. The confusions start with the commonest."""

    images: int
    accuracy: float
    recall: dict[str, float]
    counts: dict[str, int]
    confusions: list[Confusion]

    def __str__(self) -> str:
        lines = [f"accuracy {self.accuracy:.1%} on {self.images} pictures", "", "recall of each class"]
        lines += [f"  {share:6.1%} of {self.counts[name]:<5} {name}" for name, share in self.recall.items()]
        lines += ["", "commonest confusions" if self.confusions else "no confusions"]
        lines += [f"  {c.count:6} x {c.label} taken for {c.taken_for}" for c in self.confusions[:_CONFUSIONS_SHOWN]]
        return "\n".join(map(one_line, lines))


def evaluate(model: Model, labelled: Images, labels: Iterable[object] | None = None) -> Evaluation:
    """For a folder of classes or a CSV file, or for pictures and their `labels`. An unknown class is always wrong."""
    pairs, names, repeats = Counter[tuple[str, str]](), model.labels, 0
    lessons = set(model.personal.lessons.pictures()) if model.personal else set()
    for true, pixels in labelled_batches(model.stem, labelled, labels, names):
        found = judge(model, model.stem.encode(pixels)).scores.argmax(1)
        pairs.update(zip(true, (names[index] for index in found), strict=True))
        repeats += sum(to_copy(image) in lessons for image in pixels) if lessons else 0
    counts = Counter[str]()
    for (label, _), count in sorted(pairs.items()):
        counts[label] += count
    if unknown := [name for name in counts if name not in names]:
        log.warning("the model has no class %s, so those pictures count as wrong", one_line(listing(unknown)))
    if repeats:
        log.warning("the model was taught %d of these pictures, which flatters its score", repeats)
    return Evaluation(
        images=counts.total(),
        accuracy=sum(pairs[name, name] for name in counts) / counts.total(),
        recall={name: pairs[name, name] / count for name, count in counts.items()},
        counts=counts,
        confusions=[
            Confusion(label=label, taken_for=other, count=count)
            for (label, other), count in sorted(pairs.items(), key=lambda item: (-item[1], item[0]))
            if label != other
        ],
    )
