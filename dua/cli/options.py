"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
ReleaseOption = Annotated[
    Path | None,
    Option("--release", metavar="RELEASE", help="The backbone of a thin model.  [default: DUA_RELEASE, or beside it]"),
]
Images = Annotated[list[Path], Argument(metavar="IMAGES...", help="Image files, and folders to search.")]


def output_option(what: str) -> Any:
    """Commands take it as text, since `Path` would drop the trailing slash that marks a folder."""
    return Option("--output", "-o", metavar="PATH", help=f"{what} A path that ends with / is a folder.")
