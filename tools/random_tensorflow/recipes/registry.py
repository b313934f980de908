"""What recipes share: their table, and steps of a single op."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tools.random_graphs import Rejected
from ..drawing import Draw, Recipe
from ..program import Rounding, Step, Tensor, Value

RECIPES: dict[str, Recipe] = {}

NONE, RESULT, RESULT_PLUS_ONE = Rounding.NONE, Rounding.RESULT, Rounding.RESULT_PLUS_ONE
LARGEST, OPERANDS, POSITIONS = Rounding.LARGEST, Rounding.OPERANDS, Rounding.POSITIONS


def recipe(weight: int = 1) -> Callable[[Recipe], Recipe]:
    def register(function: Recipe) -> Recipe:
        family = function.__module__.rpartition(".")[2]
        for copy in range(weight):
            RECIPES[f"{family}.{function.__name__}.{copy}"] = function
        return function
    return register


def require(condition: Any) -> None:
    if not condition:
        raise Rejected("TensorFlow leaves the result open")


def call(name: str, *inputs: Any, **attributes: Any) -> Any:
    """The raw op, with its inputs in order."""
    return getattr(tf.raw_ops, name)(**dict(zip(_parameters(name), inputs)), **attributes)


def op(d: Draw, name: str, *inputs: Any, rounding: Rounding = NONE, results: int | None = None,
       **attributes: Any) -> Step:
    """An input is a value, a list of values, or elements for a fixed one.

    Only the first `results` count, where the others are TensorFlow's scratch space.
    """
    def is_list(given: Any) -> bool:
        return isinstance(given, list) and bool(given) and isinstance(given[0], Value)

    nest = [given if isinstance(given, Value) or is_list(given) else d.fixed(given)
            for given in inputs]

    def build(*tensors: Tensor) -> Any:
        outputs = call(name, *tf.nest.pack_sequence_as(nest, list(tensors)), **attributes)
        return tf.nest.flatten(outputs)[:results]

    label = " ".join([name, *(f"{key}={value}" for key, value in attributes.items())])
    return Step(label, build, tf.nest.flatten(nest), rounding)


@functools.cache
def _parameters(name: str) -> list[str]:
    return list(inspect.signature(getattr(tf.raw_ops, name)).parameters)
