"""Simulated users: the built-in profiles, and which test images each holds."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from dua.base.examples import Examples, Parts, join
from dua.base.seeds import rng
from dua.base.settings import Count, Name, Settings, Whole

CORRUPTION_NAMES = (
    "spatter", "elastic", "saturation", "defocus", "gaussian_noise", "brightness", "gaussian_blur", "jpeg",
    "contrast", "impulse_noise",
)  # fmt: skip
_FAVOURITE_IMAGES, _SCALED_FAVOURITE_IMAGES = 70, 60
_FAVOURED_SHARE, _OTHERS_KEPT = 0.3, 0.1
_LARGEST_PILE = 5000


class Profile(Settings):
    """A simulated user: whose test images they hold, which share of them, and what sets them apart."""

    source: Name | tuple[Name, ...] | None = None
    share: tuple[Count, Count] = (1, 1)  # part k of n
    favourites: Whole = 0  # classes per task
    corruption: str | None = None
    pile: Count | None = None  # most unlabeled images

    @property
    def sources(self) -> tuple[str, ...]:
        """The sources that it names."""
        return (self.source,) if isinstance(self.source, str) else self.source or ()

    @model_validator(mode="after")
    def _share_exists(self) -> Self:
        if self.share[0] > self.share[1]:
            raise ValueError("share is [k, n], part k of n, so k cannot pass n")
        return self


def builtin_profiles(sources: Sequence[str]) -> dict[str, Profile]:
    """The users that any data with these sources has."""
    return {
        "everyone": Profile(),
        **{name: Profile(source=name) for name in sources},
        **{f"category{k}": Profile(share=(k, 5), favourites=3) for k in range(1, 6)},
        **{f"fan{k}": Profile(favourites=1) for k in range(1, 6)},
        **{name: Profile(corruption=name) for name in CORRUPTION_NAMES},
    }


def deal(examples: Examples, hands: int, random: np.random.Generator) -> list[Examples]:
    """Equal shares, class by class."""
    shuffled = random.permutation(len(examples))
    order = shuffled[np.argsort(examples.labels[shuffled], kind="stable")]
    return [examples[random.permutation(order[hand::hands])] for hand in range(hands)]


def pile_and_score(examples: Examples, random: np.random.Generator) -> Parts:
    """Half to learn from without labels, half to score on. What a pile does not need is scored too."""
    score, pile = deal(examples, 2, random)
    return {"pile": pile[:_LARGEST_PILE], "score": join([score, pile[_LARGEST_PILE:]])}


def some_favourites(parts: Parts, random: np.random.Generator) -> np.ndarray:
    """About a third of the classes that are in both the pile and the scored images."""
    held = np.intersect1d(parts["pile"].labels, parts["score"].labels)
    return random.permutation(held)[: max(1, round(_FAVOURED_SHARE * len(held)))]


def favouring(examples: Examples, favourites: Sequence[int] | np.ndarray, random: np.random.Generator) -> Examples:
    """All images of the favourite classes, and a tenth of the others; or all, if that leaves only one."""
    kept = np.isin(examples.labels, favourites) | (random.random(len(examples)) < _OTHERS_KEPT)
    return examples[kept] if kept.sum() > 1 else examples


def user_images(
    name: str, profile: Profile, test: Examples, extra: Examples | None, tasks: Sequence[Sequence[str]], seed: int
) -> Examples:
    """The user's share of one source's test images, with more of their favourite classes."""
    part, parts = profile.share
    images = deal(test, parts, rng(seed, "share", profile.source))[part - 1]
    if not profile.favourites:
        return images
    # Small tasks cannot bear the published prior, so it scales down.
    count = min(profile.favourites, max(1, min(map(len, tasks)) // 3))
    each = _FAVOURITE_IMAGES if count == profile.favourites else _SCALED_FAVOURITE_IMAGES
    random, favourites = rng(seed, "favourites", name), list[str]()
    for task in tasks:
        stock = {c: min(each, len(extra.among([c]))) if extra else 0 for c in random.permutation(list(task)).tolist()}
        favourites += sorted(stock, key=lambda c: -stock[c])[:count]
    if not extra:
        return favouring(images, [images.classes.index(c) for c in favourites], random)
    return join([images, *(extra.among([c]).sample(each, random) for c in dict.fromkeys(favourites))])
