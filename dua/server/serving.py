"""The settings of serving. A release carries them, so that the model served is the one that was scored."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from dua.base.settings import Count, Positive, Settings, Share, Whole, not_boolean


def _number_or_word(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else not_boolean(value)


class Merging(Settings):
    """The merge rule, and whose weights it follows: the user's, or those of a control."""

    rule: str = "importance"
    weights: Literal["user", "server", "mean"] = "user"
    sharpness: Annotated[Positive, Field(le=16)] = 4


class HeadTraining(Settings):
    """How the head of merged experts is retrained."""

    config: Annotated[Literal[1, 2, 3, 4, 5, 6, "best"], BeforeValidator(_number_or_word)] = 4
    epochs: Count = 2
    rate: Positive = 0.001
    batch: Count = 512
    smoothing: Share = 0.1
    draws: Count = 8000


class Serving(Settings):
    """The defaults here and above are how releases of format 1, which carry only the sharpness, are served."""

    seed: Whole = 0
    merge: Merging = Merging()
    head: HeadTraining = HeadTraining()
