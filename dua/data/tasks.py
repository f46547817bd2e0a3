"""A task as params.yaml gives it."""

from typing import Self

from pydantic import model_validator

from dua.base.settings import ClassName, Name, Settings


class Task(Settings):
    """Some classes, from every source or from one. With a source, it may leave out `classes` to take them all."""

    name: Name
    after: Name
    classes: tuple[ClassName, ...] = ()
    source: Name | None = None

    @model_validator(mode="after")
    def _has_a_choice(self) -> Self:
        if not (self.classes or self.source) or len(set(self.classes)) < len(self.classes):
            raise ValueError(f"task {self.name} must list at least one class, and each only once")
        return self
