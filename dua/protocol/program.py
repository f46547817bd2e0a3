"""A stem's computation as plain data: standard ONNX operators from `pixels` to `features`.

A file holds no ONNX model, whose format can name other files and foreign code. This form has no place for either.
"""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from dua.base.settings import Count, Settings, Whole
from dua.base.tensorfile import Layout

PIXELS, FEATURES = "pixels", "features"
_MOST_NODES = 20_000  # DINOv2-small has 525

Operator = Annotated[str, Field(pattern=r"^[A-Z][A-Za-z0-9]{1,40}$")]
Attribute = int | float | str | tuple[int, ...] | tuple[float, ...]


class Node(NamedTuple):
    """One operator, and the names of the values that it reads and writes."""

    operator: Operator
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Attribute]


class Constant(NamedTuple):
    """A tensor that follows from the architecture, with its values in a row."""

    dtype: Literal["float32", "int64", "bool"]
    shape: tuple[Whole, ...]
    values: tuple[bool | int | float, ...]


class Program(Settings):
    """`weights` are the stem's tensors, which the nodes read by name."""

    opset: Annotated[Count, Field(le=100)]
    nodes: Annotated[tuple[Node, ...], Field(max_length=_MOST_NODES)]
    constants: dict[str, Constant]
    weights: Layout

    def linear_layers(self) -> dict[int, str]:
        """The positions of the nodes that compute x W' for a matrix W of the weights, and the name of each W."""
        matrices = {(name,) for name, (shape, _) in self.weights.items() if len(shape) == 2}
        turned = {n.outputs: n.inputs[0] for n in self.nodes if n.operator == "Transpose" and n.inputs in matrices}
        products = ((index, n.inputs[1:]) for index, n in enumerate(self.nodes) if n.operator == "MatMul")
        return {index: turned[second] for index, second in products if second in turned}
