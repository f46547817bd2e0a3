"""Validated settings of the library's steps. docs/parameters.md explains each."""

import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {value}")
    return value


def _number_or_word(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else _not_boolean(value)


def _class_name(value: Any) -> str:
    """No folder name holds a slash, so slashes are free to mark text that YAML would misread."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"YAML read a class name as {value!r}; end such a name with a slash, as in no/ or null/")
    return unicodedata.normalize("NFC", str(value)).replace("/", "")


Whole = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Amount = Annotated[float, BeforeValidator(_not_boolean), Field(ge=0)]
Positive = Annotated[Amount, Field(gt=0)]
Share = Annotated[Amount, Field(le=1)]
ClassName = Annotated[str, BeforeValidator(_class_name)]
# These names become parts of paths and commands.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w-]{0,63}$")]
HeadConfig = Annotated[Literal[1, 2, 3, 4, 5, 6, "best"], BeforeValidator(_number_or_word)]
Method = Literal["mas", "fisher"]
AdaptMethod = Literal["unlabeled", "adabn", "adabn-s", "none"]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Task(Settings):
    name: Name
    classes: tuple[ClassName, ...]
    after: Name

    @model_validator(mode="after")
    def _has_a_choice(self) -> Self:
        if not self.classes or len(set(self.classes)) < len(self.classes):
            raise ValueError(f"task {self.name} must list at least one class, and each only once")
        return self


class Preprocessing(Settings):
    style: Literal["thesis-digits", "framed-digits", "photos"]
    size: Annotated[Count, Field(le=1024)]

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1 if self.style == "framed-digits" else 3, self.size, self.size

    @classmethod
    def of(cls, backbone: str, size: int) -> Self:
        styles = {"pixels": "thesis-digits", "patches": "framed-digits"}
        return cls.model_validate({"style": styles.get(backbone, "photos"), "size": size})


class Architecture(Settings):
    backbone: str  # pixels, patches, or a timm model
    size: Count
    cut: str = "output"  # input, output, or the timm module at which the trunk starts
    pretrained: bool = True
    dropout: Share = 0
    hidden: tuple[Count, ...] = ()

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing.of(self.backbone, self.size)

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        fixed = {"pixels": (28, "input"), "patches": (32, "output")}.get(self.backbone)
        if fixed and (self.size, self.cut) != fixed:
            raise ValueError(f"backbone {self.backbone} needs size {fixed[0]} and cut {fixed[1]}")
        if not self.hidden and (fixed or self.cut == "output"):
            raise ValueError("the trunk would have no weights; add a hidden layer or cut the backbone earlier")
        return self


class Training(Settings):
    optimiser: Literal["sgd", "adamw"] = "adamw"
    schedule: Literal["plateau", "linear"] = "linear"
    rate: Positive
    batch: Count
    epochs: Count
    momentum: Annotated[Share, Field(lt=1)] = 0.9
    weight_decay: Amount = 0
    smoothing: Share = 0


class ExpertTraining(Training):
    penalty: Amount = 0
    draws: Count = 1000  # per class and epoch, where statistics are replayed


class Statistics(Settings):
    clusters: Count
    rank: Whole
    pooling: Share
    spread: Positive


class Importance(Settings):
    method: Method = "mas"
    batch: Count = 1
    by_task: bool = False
    server_images: Count = 2000


class Privacy(Settings):
    epsilon: Annotated[Amount, Field(ge=0.001, le=100)] | None = 1.0
    delta: Annotated[Amount, Field(ge=1e-12, le=0.01)] = 1e-5
    per_class: Annotated[Count, Field(le=10_000)] = 1


class Merging(Settings):
    weights: Literal["user", "server", "mean"] = "user"
    sharpness: Annotated[Positive, Field(le=16)] = 4


class HeadTraining(Settings):
    config: HeadConfig = 4
    epochs: Count = 2
    rate: Positive = 0.001
    batch: Count = 512
    smoothing: Share = 0.1
    draws: Count = 8000


class Profile(Settings):
    """A simulated user: whose test images they hold, which share of them, and what sets them apart."""

    source: Name | None = None
    share: tuple[Count, Count] = (1, 1)  # part k of n
    favourites: Whole = 0  # classes per task
    corruption: str | None = None

    @model_validator(mode="after")
    def _share_exists(self) -> Self:
        if self.share[0] > self.share[1]:
            raise ValueError("share is [k, n], part k of n, so k cannot pass n")
        return self


class Splitting(Settings):
    per_task: Count | None
    validation: Annotated[Share, Field(gt=0, le=0.5)]


class Federation(Settings):
    clients: Count
    rounds: Count
    local_epochs: Count
    participation: Annotated[Share, Field(gt=0)]
    uneven: bool
    mu: Amount
