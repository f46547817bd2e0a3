"""The few messages of ONNX's format that a program needs, by their field numbers in onnx.proto.

The package `onnx` could write them, but importing it takes longer than all the rest of a prediction. Messages that
follow each other are merged by the reader, so a model is simply its parts, joined.
"""

import struct

import numpy as np

from dua.protocol.program import Attribute, Node

OWN_DOMAIN = "com.microsoft"  # onnxruntime's own operators
_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7, "bool": 9, "float64": 11}
_IR_VERSION = 10


def _varint(number: int) -> bytes:
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, *values: float | str | bytes) -> bytes:
    parts = []
    for value in values:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        elif isinstance(value, float):
            parts += [_varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            content = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def _in_graph(number: int, message: bytes) -> bytes:
    return _field(7, _field(number, message))


def _attribute(name: str, value: Attribute) -> bytes:
    if isinstance(value, tuple):
        number, kind = (7, 6) if any(isinstance(each, float) for each in value) else (8, 7)
        return _field(1, name) + _field(number, *value) + _field(20, kind)
    number, kind = {float: (2, 1), int: (3, 2), str: (4, 3)}[type(value)]
    return _field(1, name) + _field(number, value) + _field(20, kind)


def _value(name: str, dtype: str, shape: tuple[int | str, ...]) -> bytes:
    sizes = _field(1, *(_field(2 if isinstance(size, str) else 1, size) for size in shape))
    return _field(1, name) + _field(2, _field(1, _field(1, _TYPES[dtype]) + _field(2, sizes)))


def preamble(opset: int) -> bytes:
    """The versions of the format and of the operators."""
    versions = _field(2, opset), _field(1, OWN_DOMAIN) + _field(2, 1)
    return _field(1, _IR_VERSION) + _field(8, *versions) + _in_graph(2, b"stem")


def node(given: Node, domain: str = "") -> bytes:
    """One operator."""
    attributes = _field(5, *(_attribute(*pair) for pair in given.attributes.items()))
    names = _field(1, *given.inputs) + _field(2, *given.outputs) + _field(4, given.operator) + _field(7, domain)
    return _in_graph(1, names + attributes)


def constant(name: str, array: np.ndarray) -> bytes:
    """A tensor with its values."""
    facts = _field(1, *array.shape) + _field(2, _TYPES[array.dtype.name]) + _field(8, name)
    return _in_graph(5, facts + _field(9, array.tobytes()))


def input_(name: str, dtype: str, shape: tuple[int | str, ...]) -> bytes:
    """A value that each run is given. A text in `shape` names a size that varies."""
    return _in_graph(11, _value(name, dtype, shape))


def output(name: str, dtype: str, shape: tuple[int | str, ...]) -> bytes:
    """A value that each run gives."""
    return _in_graph(12, _value(name, dtype, shape))
