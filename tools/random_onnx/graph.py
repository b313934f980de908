"""A drawn graph as data, and as an ONNX model."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
from onnx import helper, numpy_helper

from tools.random_graphs import HasArray

Array = npt.NDArray[Any]
Proto = Any  # One of onnx's messages.

IR_VERSION = 10


class Source(enum.Enum):
    """How a value enters a graph that does not compute it."""

    CONSTANT = enum.auto()
    FEED = enum.auto()
    FEED_OF_ANY_BATCH = enum.auto()
    FEED_OF_ANY_SIZES = enum.auto()


@dataclasses.dataclass(eq=False)
class Value(HasArray):
    name: str
    array: Array
    source: Source = Source.FEED
    error: float = 0  # How far rounding may have moved any of its elements.

    def declaration(self) -> Proto:
        count = {Source.FEED_OF_ANY_BATCH: 1, Source.FEED_OF_ANY_SIZES: self.rank}
        shape = [f"{self.name}_{axis}" if axis < count.get(self.source, 0) else size
                 for axis, size in enumerate(self.shape)]
        element = helper.np_dtype_to_tensor_dtype(self.array.dtype)
        return helper.make_tensor_value_info(self.name, element, shape)


@dataclasses.dataclass
class Step:
    node: Proto
    operands: list[Value]  # With those that its subgraphs use.
    results: list[Value]


def leaves(steps: Sequence[Step]) -> list[Value]:
    computed = {value for step in steps for value in step.results}
    used = dict.fromkeys(value for step in steps for value in step.operands)
    return [value for value in used if value not in computed]


def sinks(steps: Sequence[Step]) -> list[Value]:
    used = {value for step in steps for value in step.operands}
    return [value for step in steps for value in step.results if value not in used]


def feeds_of(inputs: Sequence[Value]) -> dict[str, Array]:
    return {value.name: value.array for value in inputs if value.source != Source.CONSTANT}


def make_model(nodes: Sequence[Proto], inputs: Sequence[Value], outputs: Sequence[str],
               opset: int) -> Proto:
    graph = helper.make_graph(
        nodes, "random",
        [value.declaration() for value in inputs if value.source != Source.CONSTANT],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value.array, value.name) for value in inputs
         if value.source == Source.CONSTANT])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)],
                             ir_version=IR_VERSION)


def difference(actual: Array, wanted: Value) -> str:
    """Empty if they agree."""
    if (actual.dtype, actual.shape) != (wanted.array.dtype, wanted.array.shape):
        return f"is {actual.dtype}{list(actual.shape)}, not {wanted.dtype}{wanted.shape}"
    wrong = np.flatnonzero(distance(actual, wanted.array) > wanted.error)
    if not wrong.size:
        return ""
    return (f"has {actual.flat[wrong[0]]} at {wrong[0]}, not {wanted.array.flat[wrong[0]]} within "
            f"{wanted.error:.2g}; {wrong.size} of {actual.size} are wrong")


def distance(a: Array, b: Array) -> Array:
    """Infinite between integers that differ, and between NaN and a number."""
    if a.dtype.kind != "f":
        return np.where(a == b, 0, np.inf)
    gap = np.abs(a.astype("float64") - b.astype("float64"))
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(is_same, 0, np.where(np.isnan(gap), np.inf, gap))
