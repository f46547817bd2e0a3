"""The base of all validated settings, headers and results, and the kinds of value that they hold."""

import unicodedata
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints


def not_boolean(value: Any) -> Any:
    """Python takes `true` for 1, which would hide a slip in a YAML file."""
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {value}")
    return value


def _class_name(value: Any) -> str:
    """No folder name holds a slash, so slashes are free to mark text that YAML would misread."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError(f"YAML read a class name as {value!r}; end such a name with a slash, as in no/ or null/")
    return unicodedata.normalize("NFC", str(value)).replace("/", "")


Whole = Annotated[int, BeforeValidator(not_boolean), Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
Amount = Annotated[float, BeforeValidator(not_boolean), Field(ge=0)]
Positive = Annotated[Amount, Field(gt=0)]
Share = Annotated[Amount, Field(le=1)]
ClassName = Annotated[str, BeforeValidator(_class_name)]
# These names become parts of paths and commands.
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w-]{0,63}$")]
Kind = Literal["digits", "photos"]


class Settings(BaseModel):
    """Immutable, and strict about unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
