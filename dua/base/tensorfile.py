"""The container of releases, uploads and models: safetensors with a typed header and a checksum."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import ValidationError

from dua.base.errors import DuaError, explain
from dua.base.settings import Settings
from dua.base.writing import write_bytes

FORMAT_VERSION = 2
_UNCHECKSUMMED_VERSION = 1
_ZEROED_TAIL = 256  # bytes; learned or noisy numbers are never exactly 0 for this long
_HALF_EXPONENT = 0x7C00  # all set only in NaN and infinity

Arrays = dict[str, np.ndarray]
Layout = dict[str, tuple[tuple[int, ...], str]]  # each tensor's shape and type


class Mismatch(Exception):
    """A file's contents contradict each other. `blaming` adds the file's name."""


class Header(Settings):
    """What a file says about its tensors. Each kind of file has a subclass."""

    KIND: ClassVar[str]
    MOST_BYTES: ClassVar[int | None] = None  # for a kind of file that devices receive

    @classmethod
    def upgraded(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields of a header of format 1, as today's format has them."""
        return fields

    @classmethod
    def check_format_1(cls, fields: dict[str, Any], arrays: Arrays, path: Path) -> None:
        """Format 1 has no checksum, but an interrupted copy shows as zeros at the file's end."""
        with path.open("rb") as file:
            file.seek(-min(_ZEROED_TAIL, path.stat().st_size), 2)
            if not any(file.read()):
                raise Mismatch("it ends in zeros")


def digest(fields: object, arrays: Mapping[str, np.ndarray]) -> str:
    """SHA-256 of a header's fields and of every tensor's name, type, shape and bytes."""
    names = sorted(arrays)
    summed = hashlib.sha256(json.dumps([fields, [(n, arrays[n].dtype.name, arrays[n].shape) for n in names]]).encode())
    for name in names:
        summed.update(np.ascontiguousarray(arrays[name]).data)
    return summed.hexdigest()


def file_digest(path: Path) -> str:
    """SHA-256 of any file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def to_bytes(header: Header, arrays: Mapping[str, np.ndarray]) -> bytes:
    """The content of a file."""
    fields = {"format_version": FORMAT_VERSION, "kind": header.KIND, **header.model_dump(mode="json")}
    # One metadata key: safetensors writes several in random order, which would change the file's hash.
    text = json.dumps(fields | {"checksum": digest(fields, arrays)})
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()}, {"dua": text})


def save(path: Path, header: Header, arrays: Mapping[str, np.ndarray]) -> None:
    """Write a file. safetensors' own writer would ignore the umask, and leave its temporary file if killed."""
    write_bytes(path, to_bytes(header, arrays))


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn a mismatch into one line that names the file."""
    try:
        yield
    except (Mismatch, ValidationError) as error:
        why = explain(error) if isinstance(error, ValidationError) else str(error)
        raise DuaError(f"{path} is damaged ({why:.200}); copy it again") from error


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    if not path.is_file():
        raise DuaError(f"{path} is not a file; expected a dua {kind} file")
    try:
        with path.open("rb"), safetensors.safe_open(path, "numpy") as file, blaming(path):  # `open` explains a denial
            fields = json.loads((file.metadata() or {})["dua"])
            if fields["format_version"] not in (_UNCHECKSUMMED_VERSION, FORMAT_VERSION):
                raise DuaError(f"{path} has format {fields['format_version']!r:.20}; upgrade dua to read it")
            if fields["kind"] != kind:
                raise DuaError(f"{path} is a dua {fields['kind']!s:.20} file; expected a dua {kind} file")
            yield file, fields
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise DuaError(f"{path} is cut short or no dua {kind} file ({error!s:.80}); copy it again") from error


def _typed[AnyHeader: Header](fields: dict[str, Any], kind: type[AnyHeader]) -> AnyHeader:
    own = {key: value for key, value in fields.items() if key not in ("format_version", "kind", "checksum")}
    return kind.model_validate(own if fields["format_version"] == FORMAT_VERSION else kind.upgraded(own))


def load[AnyHeader: Header](path: Path, kind: type[AnyHeader]) -> tuple[AnyHeader, Arrays]:
    """Read a file, refusing it if it is damaged."""
    if kind.MOST_BYTES and path.is_file() and path.stat().st_size > kind.MOST_BYTES:
        raise DuaError(f"{path} is larger than the limit of {kind.MOST_BYTES >> 30} GiB for a {kind.KIND}")
    with _opened(path, kind.KIND) as (file, fields):
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
        if fields["format_version"] == _UNCHECKSUMMED_VERSION and "checksum" not in fields:
            kind.check_format_1(fields, arrays, path)
        elif fields.pop("checksum") != digest(fields, arrays):
            raise Mismatch("its checksum does not match")
        if not all(map(_is_finite, arrays.values())):
            raise Mismatch("it holds NaN or infinite values")
        return _typed(fields, kind), arrays


def _is_finite(array: np.ndarray) -> bool:
    if array.dtype == np.float16:  # by its bits, since NumPy would convert each number to look at it
        return bool((array.view(np.uint16) & _HALF_EXPONENT).max(initial=0) < _HALF_EXPONENT)
    return bool(np.isfinite(array).all())


def stated_checksum(path: Path, kind: type[Header]) -> str:
    """The checksum in a file's header, which identifies the file once `load` has accepted it. Format 1 has none."""
    with _opened(path, kind.KIND) as (_, fields):
        return str(fields.get("checksum", ""))


def check_replaceable(path: Path, kind: type[Header]) -> None:
    """Refuse to write over anything but an earlier file of this kind."""
    if path.exists() and not (path.is_file() and not path.stat().st_size):
        try:
            stated_checksum(path, kind)
        except DuaError as error:
            raise DuaError(
                f"{path} exists and is no dua {kind.KIND} file; choose another name, or delete it"
            ) from error


def layout_of(arrays: Mapping[str, np.ndarray]) -> Layout:
    """The shapes and types of these tensors."""
    return {name: (array.shape, array.dtype.name) for name, array in arrays.items()}


def floats(**shapes: tuple[int, ...]) -> Layout:
    """The layout of float32 tensors of these shapes."""
    return {name: (shape, "float32") for name, shape in shapes.items()}


def expect(found: Layout, expected: Layout) -> None:
    """Raise `Mismatch` unless exactly the expected tensors are there, each with its shape and type."""
    for name in sorted(found.keys() | expected.keys()):
        if found.get(name) != expected.get(name):
            is_, should = ("{1} {0}".format(*side[name]) if name in side else "absent" for side in (found, expected))
            raise Mismatch(f"wrong shapes or types: {name:.60} is {is_}, and should be {should}")


def prefixed[Value](prefix: object, named: Mapping[str, Value]) -> dict[str, Value]:
    """Names as they stand in a file that holds several groups of tensors."""
    return {f"{prefix}/{name}": value for name, value in named.items()}


def under[Value](prefix: object, named: Mapping[str, Value]) -> dict[str, Value]:
    """The inverse of `prefixed`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): value for name, value in named.items() if name.startswith(start)}
