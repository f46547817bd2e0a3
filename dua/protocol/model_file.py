"""The header of a model's file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dua.base.settings import Count, Settings
from dua.base.tensorfile import Header
from dua.protocol.architecture import Architecture, Preprocessing
from dua.protocol.personal import PersonalFacts

Classes = Annotated[tuple[str, ...], Field(min_length=1)]
Tasks = dict[str, Classes]


class StemFacts(Settings):
    """Describes the tensors under `stem/`."""

    architecture: Architecture
    preprocessing: Preprocessing  # follows from the architecture, and is stated for other programs
    backbone_width: Count
    specialised: bool = False  # whether specialists have changed the backbone's weights

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.preprocessing != self.architecture.preprocessing:
            raise ValueError("the preprocessing is not the architecture's")
        return self


class Knowledge(Settings):
    """Describes the tensors under `trunk/` and `head/`."""

    classes: Classes
    tasks: Tasks
    head_config: Literal[1, 2, 3, 4, 5, 6]
    origin: dict[str, str]
    personal: PersonalFacts | None = None


class ModelHeader(Header, StemFacts, Knowledge):
    """A whole classifier: an expert, a merged model or an adapted one."""

    KIND = "model"
