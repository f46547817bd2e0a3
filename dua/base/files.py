"""Files that appear whole or not at all: safetensors with a header, JSON and CSV."""

import csv
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from dua.base.errors import DuaError

FORMAT_VERSION = 1
# The files of a release.
EXPERTS = "device/experts.safetensors"
SERVER_IMPORTANCE = "server/importance.safetensors"
STATISTICS = "server/statistics.safetensors"
Arrays = dict[str, np.ndarray]
Row = dict[str, Any]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to; it takes the place of `path` once the block succeeds."""
    if path.is_dir():
        raise DuaError(f"{path} is a folder; give the name of a file to write")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def save(path: Path, kind: str, arrays: Mapping[str, np.ndarray], **header: Any) -> None:
    # One metadata key: safetensors writes several in random order, which would change the file's hash.
    text = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **header})
    with replacing(path) as partial:
        save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, partial, {"dua": text})


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[Any, Row]]:
    if not path.is_file():
        raise DuaError(f"{path} is not a file; expected a dua {kind} file")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["dua"])
            if header["format_version"] != FORMAT_VERSION:
                raise DuaError(f"{path} has format {header['format_version']!r:.20}; upgrade dua to read it")
            if header["kind"] != kind:
                raise DuaError(f"{path} is a dua {header['kind']!s:.20} file; expected a dua {kind} file")
            yield file, header
    except (SafetensorError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise DuaError(f"{path} is cut short or no dua {kind} file ({error!s:.80}); copy it again") from error


def load_header(path: Path, kind: str) -> Row:
    with _opened(path, kind) as (_, header):
        return header


def load(path: Path, kind: str) -> tuple[Arrays, Row]:
    with _opened(path, kind) as (file, header):
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, header


def check_replaceable(path: Path, kind: str) -> Row | None:
    """Refuse to write over anything but an earlier file of this kind, whose header is returned."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return None
    try:
        return load_header(path, kind)
    except DuaError as error:
        raise DuaError(f"{path} exists and is no dua {kind} file; choose another name, or delete it") from error


def prefixed(prefix: str, named: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}/{name}": value for name, value in named.items()}


def under(prefix: str, named: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): value for name, value in named.items() if name.startswith(start)}


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return round(value, 6)
    if isinstance(value, str | Path) and str(value).lstrip().startswith(("=", "+", "-", "@")):
        return f"./{value}" if isinstance(value, Path) else f"'{value}"  # a spreadsheet would run it as a formula
    return value


def print_csv(rows: Iterable[Row], stream: IO[str]) -> None:
    plain, quoted = (csv.writer(stream, lineterminator="\n", quoting=q) for q in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    for index, row in enumerate(rows):
        writer = quoted if any("\r" in str(value) for value in row.values()) else plain  # which would leave it bare
        if index == 0:
            writer.writerow(map(_cell, row))
        writer.writerow(map(_cell, row.values()))


def write_csv(path: Path, rows: Iterable[Row]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        print_csv(rows, stream)
