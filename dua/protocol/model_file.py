"""The header of a model's file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dua.base.settings import Count, Settings
from dua.base.tensorfile import Header
from dua.protocol.architecture import Architecture, Preprocessing
from dua.protocol.personal import PersonalFacts
from dua.protocol.program import Program

MODEL_NAME = "model.safetensors"
LARGEST_FILE = 2**32  # the thesis's five VGG11 experts take 2.4 GiB

Classes = Annotated[tuple[str, ...], Field(min_length=1)]
Tasks = dict[str, Classes]


class StemFacts(Settings):
    """Describes the tensors under `stem/` and `change/`."""

    architecture: Architecture
    preprocessing: Preprocessing  # follows from the architecture, and is stated for other programs
    backbone_width: Count
    program: Program | None = None
    quantised: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.preprocessing != self.architecture.preprocessing:
            raise ValueError("the preprocessing is not the architecture's")
        if self.program and self.architecture.cut != "output":
            raise ValueError("only a stem that ends in a vector has a program")
        if self.quantised and not (self.program and set(self.quantised) <= set(self.program.linear_layers().values())):
            raise ValueError("it quantises what is no linear layer")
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

    KIND, MOST_BYTES = "model", LARGEST_FILE
    backbone: str | None = None  # in a thin file, the fingerprint of the frozen weights that it leaves out
