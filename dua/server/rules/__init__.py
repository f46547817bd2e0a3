"""The ways to merge experts. A new one is a file in this folder and a line in `RULES`."""

from collections.abc import Callable
from typing import NamedTuple

from dua.base.errors import DuaError, listing
from dua.networks.classifier.model import Model
from dua.protocol.release_file import Request
from dua.protocol.upload import Upload
from dua.server.holdings import ServerRelease
from dua.server.rules import by_importance, regmean, weighted_sum


class Rule(NamedTuple):
    """`merge` makes a model from an upload of the kind that the rule `reads`, or without one the model for everyone."""

    reads: Request
    merge: Callable[[ServerRelease, Upload | None], Model]


RULES = {
    "importance": Rule("importance", by_importance.merge),
    "regmean": Rule("counts", regmean.merge),
    "sum": Rule("counts", weighted_sum.merge),
}


def rule_named(name: str) -> Rule:
    """The rule of this name, or an error that lists them all."""
    if name not in RULES:
        raise DuaError(f"there is no merge rule {name!r}; choose from {listing(RULES)}")
    return RULES[name]


def rule_of(release: ServerRelease) -> Rule:
    """The release's own rule. One that weights specialists leaves a release without any to the thesis's rule."""
    rule = rule_named(release.serving.merge.rule)
    return RULES["importance"] if rule.reads == "counts" and not release.is_specialised else rule
