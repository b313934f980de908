"""The state from which recipes draw sizes, operands and blocks."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tools.random_graphs import Choices, Rejected
from .building import BuiltGraph, Purpose
from .program import Array, Block, Program, Source, Step, Value

Recipe = Callable[["Draw"], Step]

FLOATS = ["float32"] * 6 + ["float64", "float64", "float16"]
WIDE_FLOATS = ["float32", "float32", "float64"]
F32 = ["float32"]
INDICES = ["int32", "int64"]
INTEGERS = INDICES * 2 + ["int8", "int16", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = FLOATS * 2 + INTEGERS
COMPLEX = ["complex64"]
REAL = NUMBERS + ["bool"] * 3
ANY = REAL + COMPLEX

MOST_ELEMENTS = 20_000
SPECIAL_FLOATS = [math.inf, -math.inf, math.nan, 0.0, -0.0, 1.0, -1.0, 1e-4, -1e-7, 20.0, -20.0,
                  300.0, -300.0, 3e9, -1e19]


class Draw(Choices):
    def __init__(self, seed: int, recipes: dict[str, Recipe], largest_size: int = 17) -> None:
        super().__init__(seed)
        self._arrays = np.random.default_rng(seed)
        self._recipes = recipes
        self._largest_size = largest_size
        self._pool: list[Value] = []
        self.depth = 0
        self.control_flow_v2 = self.flip()

    def flip(self) -> bool:
        return self.one_in(2)

    def size(self, least: int = 0) -> int:
        size = 0 if self.one_in(25) else self.pick([1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8, 9, 17])
        return max(least, min(size, self._largest_size))

    def shape(self, low: int = 0, high: int = 4, least: int = 0) -> list[int]:
        return [self.size(least) for _ in range(self.between(low, high))]

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1)

    def axes(self, rank: int) -> list[int]:
        """Distinct ones, in any order, some of them counted from the end."""
        return [axis - rank * self.flip() for axis in self.shuffled(rank)[:self.between(0, rank)]]

    def integers(self, elements: Any) -> Array:
        return np.array(elements, self.pick(INDICES))

    def indices(self, shape: Sequence[int], limit: int, low: int = 0) -> Array:
        if limit <= low and math.prod(shape) > 0:
            raise Rejected("nothing to index")
        return self.integers(self._arrays.integers(low, max(limit, low + 1), shape))

    def uniform(self, shape: Sequence[int], low: float, high: float,
                dtype: str = "float32") -> Array:
        return np.array(self._arrays.uniform(low, high, shape), dtype)

    def array(self, dtype: str, shape: Sequence[int], wild: bool = False) -> Array:
        if math.prod(shape) > MOST_ELEMENTS:
            raise Rejected("too large")
        if dtype == "complex64":
            return np.array(self.array("float32", shape) + 1j * self.array("float32", shape), dtype)
        if dtype == "bool":
            return np.array(self._arrays.random(shape) < 0.5)
        if dtype.startswith("float"):
            array = self.uniform(shape, -3, 3, "float64")
            if self.one_in(3):
                array = np.array(np.round(array * 2) / 2 + 0.0)  # For ties.
            specials = np.array(SPECIAL_FLOATS)
        else:
            limits = np.iinfo(dtype)
            array = np.array(self._arrays.integers(max(limits.min, -9), 10, shape), dtype)
            specials = np.array([limits.min, limits.max, limits.max // 3, limits.min // 5], dtype)
        if wild:
            is_special = self._arrays.random(shape) < 0.3
            array = np.where(is_special, self._arrays.choice(specials, shape), array)
        return np.array(array, dtype)

    def leaf(self, array: Array) -> Value:
        sources = [Source.CONSTANT, Source.FEED, Source.FEED_OF_ANY_BATCH] * 3
        sources += [Source.FEED_OF_ANY_SIZES, Source.FEED_OF_ANY_RANK]
        if array.dtype.kind == "f":
            sources += [Source.REF_VARIABLE, Source.RESOURCE_VARIABLE]
        return Value(array, self.pick(sources))

    def fixed(self, elements: Any) -> Value:
        """An axis, a shape or the like. Plain numbers are i32 or f32."""
        array = np.array(elements)
        if not isinstance(elements, (np.ndarray, np.generic)) and array.dtype != bool:
            array = array.astype("float32" if array.dtype.kind == "f" and array.size else "int32")
        return Value(array, Source.FEED if self.one_in(5) else Source.CONSTANT, is_fixed=True)

    def variable(self, array: Array, resource: bool) -> Value:
        source = Source.RESOURCE_VARIABLE if resource else Source.REF_VARIABLE
        return Value(array, source, is_fixed=True, is_written=True)

    def tensor(self, dtypes: Sequence[str], low: int = 0, high: int = 4, least: int = 0,
               wild: bool = False) -> Value:
        """A value whose rank is in a range. Only with `wild` may it be huge, infinite or NaN."""
        found = self._recent(lambda x: x.dtype in dtypes and low <= x.rank <= high
                             and min(x.shape, default=least) >= least, wild)
        return found or self.shaped(self.pick(dtypes), self.shape(low, high, least), wild)

    def shaped(self, dtype: str, shape: Sequence[int], wild: bool = False) -> Value:
        found = self._recent(lambda x: x.dtype == dtype and x.shape == list(shape), wild)
        if found and self.flip():
            return found
        return self.leaf(self.array(dtype, shape, wild and self.one_in(3)))

    def like(self, x: Value, wild: bool = False) -> Value:
        return self.shaped(x.dtype, x.shape, wild)

    def broadcastable(self, shape: Sequence[int]) -> list[int]:
        kept = shape[self.between(0, len(shape)) * self.flip():]
        return [(self.size() if size == 1 else 1) if self.one_in(4) else size for size in kept]

    def block(self, length: int) -> Block:
        """Its results are those of its last step, and later steps do not see its values."""
        outer = list(self._pool)
        steps: list[Step] = []
        self.depth += 1
        for _ in range(length * 20):
            try:
                steps.append(self._step())
            except Rejected:
                continue
            if len(steps) == length:
                break
        self.depth -= 1
        self._pool = outer
        if not steps:
            raise Rejected("TensorFlow refuses every step")
        return Block(steps, list(steps[-1].results))

    def program(self, length: int) -> Program:
        block = self.block(length)
        used = {value for step in block.all_steps() for value in step.operands}
        # What is not fetched can be fused.
        block.results = [value for step in block.steps for value in step.results
                         if value not in used or self.one_in(4)]
        return Program(block.without(), self.control_flow_v2, runs=self.pick([1, 1, 2]))

    def _recent(self, fits: Callable[[Value], bool], wild: bool) -> Value | None:
        found = [x for x in self._pool if fits(x) and (wild or _is_tame(x.array))]
        if not found or self.one_in(6):
            return None
        return self.pick(found) if self.one_in(4) else found[-1]

    def _step(self) -> Step:
        name = self.pick(list(self._recipes))
        step = self._recipes[name](self)
        step.recipe = name
        # The block shares the list, which building fills.
        alone = Program(Block([step], step.results), self.control_flow_v2)
        [arrays] = BuiltGraph(alone, Purpose.ANSWER).answers()
        if not arrays or any(array.size > MOST_ELEMENTS or array.ndim > 6 for array in arrays):
            raise Rejected("too large")
        for value, array in zip(step.results, arrays):
            value.array = array
        self._pool += step.results
        return step


def _is_tame(array: Array) -> bool:
    return bool(np.all(np.abs(array.astype("complex128")) < 50))
