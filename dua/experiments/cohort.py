"""Many simulated users in one go: real writers, and users chosen to strain adaptation."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dua.base.examples import Examples, join
from dua.base.files import Row
from dua.base.seeds import derive, rng
from dua.base.settings import AdaptMethod, Privacy
from dua.data.users import favouring, pile_and_score
from dua.device.adaptation.unlabeled import adapt_model
from dua.device.sending import make_upload
from dua.experiments.counting import accuracy
from dua.experiments.scores import class_scores
from dua.networks.classifier.model import Model
from dua.server.personalise import Server

_LEAST_WRITTEN, _LARGEST_PILE, _MOST_SCORED = 10, 1000, 2000


class Member(NamedTuple):
    kind: str
    name: str
    pile: Examples
    score: Examples


def writers(parts: Mapping[str, Examples], most: int, seed: int) -> Iterator[Member]:
    images = join(list(parts.values()))
    names, counts = np.unique(images.writers[images.writers >= 0], return_counts=True)
    for writer in names[counts >= _LEAST_WRITTEN][:most]:
        own = pile_and_score(images[images.writers == writer], rng(seed, "writer", writer))
        yield Member("real writers", f"writer {writer}", **own)


def hard_cases(user: str, parts: Mapping[str, Examples], strange: np.ndarray, each: int, seed: int) -> Iterator[Member]:
    """`strange` holds features of pictures of no class. Their user is scored on ordinary images."""
    pile, score = parts["pile"], parts["score"]
    held = np.intersect1d(pile.labels, score.labels)
    for number in range(each if len(held) else 0):
        random, name = rng(seed, "cohort", user, number), f"{user} {number + 1}"
        liked = random.permutation(held)[: max(1, round(0.3 * len(held)))]
        cases = {
            "favourite classes": (favouring(pile, liked, random), favouring(score, liked, random)),
            "one class": (pile[pile.labels == liked[0]], score[score.labels == liked[0]]),
            "ten images": (pile.sample(10, random), score),
            "images of no class": (
                pile[np.zeros(len(strange) // 2, int)].with_inputs(random.permutation(strange)[: len(strange) // 2]),
                score,
            ),
        }
        for kind, (own, scored) in cases.items():
            yield Member(kind, name, own[:_LARGEST_PILE], scored[:_MOST_SCORED])


def strange_pixels(shape: tuple[int, ...], count: int, seed: int) -> np.ndarray:
    """Random blocks, from coarse to fine."""
    random, (channels, side, _) = rng(seed, "strange"), shape
    pictures = []
    for blocks in random.integers(3, side, count):
        index = np.arange(side) * blocks // side
        pictures.append(random.integers(0, 256, (channels, blocks, blocks), np.uint8)[:, index][:, :, index])
    return np.stack(pictures)


@dataclass(frozen=True)
class Simulation:
    server: Server
    privacy: Privacy
    adaptation: AdaptMethod

    @cached_property
    def impersonal(self) -> Model:
        return self.server.personalise(None)


def simulate(simulation: Simulation, member: Member) -> Row:
    server = simulation.server
    release, seed = server.release.device, derive(server.seed, member.kind, member.name)
    score = member.score.among(release.classes)
    personal = server.personalise(make_upload(release, member.pile, simulation.privacy, seed))
    adapted = adapt_model(personal, member.pile, simulation.adaptation, seed)
    models = {"impersonal": simulation.impersonal, "personal": personal, "adapted": adapted}
    accuracies = {name: accuracy(class_scores(m, score), score.labels) for name, m in models.items()}
    return {"kind": member.kind, "user": member.name, "pile": len(member.pile), "scored": len(score), **accuracies}
