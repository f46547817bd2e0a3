"""Faults that the user can mend, and how they are shown."""

import logging
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError

log = logging.getLogger("dua")


class DuaError(Exception):
    """Bad input. The message names the cause and the mend."""


def explain(error: ValidationError) -> str:
    """One line that names each bad field."""
    lines = []
    for fault in error.errors():
        place = ".".join(map(str, fault["loc"]))
        text = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            text = "no such parameter; remove it or mend its spelling"
        elif fault["type"] not in ("value_error", "missing"):
            text += f", not {fault['input']!r:.60}"
        lines.append(f"{place}: {text}" if place else text)
    return "; ".join(lines)


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short if there are many."""
    shown = [str(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def one_line(text: object) -> str:
    """File names can hold line breaks and terminal escapes."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


@contextmanager
def reported() -> Iterator[None]:
    """Show the log, and turn bad input into one line on standard error and status 1."""
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    logging.getLogger("pyvips").setLevel(logging.ERROR)  # the decoders remark on tags that we never use
    warnings.filterwarnings("ignore", module="PIL")
    try:
        yield
    except (DuaError, OSError, ValidationError) as error:
        text = explain(error) if isinstance(error, ValidationError) else error
        sys.exit(f"error: {one_line(text)}")


@contextmanager
def full_package(what: str) -> Iterator[None]:
    """Around the import of a part that the device's package lacks."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not str(error.name).startswith("dua."):
            raise
        raise DuaError(f"{what} needs the full package `dua`, and only `dua-device` is installed") from error


Notes = dict[str, None]  # an ordered set


def note(notes: Notes, text: str) -> None:
    """Tell the user now, and keep the text for the report."""
    if (line := one_line(text)) not in notes:
        notes[line] = None
        log.warning("%s", line)
