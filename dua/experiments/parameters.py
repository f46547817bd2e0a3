"""The shape of params.yaml. docs/parameters.md explains each parameter."""

from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BeforeValidator, Field

from dua.base.settings import (
    AdaptMethod,
    Architecture,
    ClassName,
    Count,
    ExpertTraining,
    Federation,
    HeadTraining,
    Importance,
    Merging,
    Name,
    Privacy,
    Profile,
    Settings,
    Splitting,
    Statistics,
    Task,
    Whole,
)

Block = TypeVar("Block")
Kind = Literal["digits", "photos"]
BaselineRun = Literal[
    "dua", "centralised", "fedavg-homogeneous", "fedavg-heterogeneous", "fedavg-random", "fedprox-homogeneous",
    "fedprox-heterogeneous", "fedprox-random",
]  # fmt: skip


def _hashable_path(value: Any) -> Any:
    if not isinstance(value, str) or not value.strip() or value.startswith("~"):
        raise ValueError(f"DVC needs a path here, without ~, not {value!r}; docs/parameters.md gives the default")
    return value


Location = Annotated[Path, BeforeValidator(_hashable_path)]


class PerKind(Settings, Generic[Block]):
    digits: Block
    photos: Block

    def of(self, kind: Kind) -> Block:
        return self.digits if kind == "digits" else self.photos


class Data(Settings):
    name: Literal["starter", "numbers", "scenes", "folder"]
    kind: Kind
    root: Location


class Features(Settings):
    distortions: Whole


class Memory(PerKind[Statistics]):
    keep: Literal["statistics", "features"]


class Adapt(Settings):
    method: AdaptMethod


class Audit(Settings):
    trials: Annotated[Count, Field(ge=2)]


class Cohort(Settings):
    writers: Whole
    hard_cases: Whole


class Baselines(Settings):
    runs: tuple[BaselineRun, ...]
    federation: Federation


class Params(Settings):
    seed: Whole
    recipe: Literal["default", "thesis"]
    data: Data
    tasks: Annotated[tuple[Task, ...], Field(min_length=1)]
    users: Annotated[tuple[Name, ...], Field(min_length=1)]
    unseen: tuple[Name, ...]
    held_out: tuple[Literal["balanced"], ...]
    unseen_tasks: tuple[tuple[ClassName, ...], ...]
    profiles: dict[Name, Profile]
    folders: dict[Name, Location]
    earlier: Location
    split: Splitting
    stem: PerKind[Architecture]
    features: Features
    memory: Memory
    train: PerKind[ExpertTraining]
    joint: PerKind[Count]
    importance: Importance
    privacy: Privacy
    merge: Merging
    head: HeadTraining
    adapt: Adapt
    audit: Audit
    cohort: Cohort
    baselines: Baselines
