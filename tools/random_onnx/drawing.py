"""The state from which recipes draw sizes, operands and steps."""

import collections
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import helper

from tools.random_graphs import Choices, Rejected
from .graph import Source, Step, Value
from .peers import Disputed, evaluate

Recipe = Callable[["Draw"], Any]

F32 = ["float32"]
FLOATS = F32 * 6 + ["float64", "float16"]
BYTES = ["uint8", "int8"]
INTEGERS = ["int32", "int64"] * 3 + BYTES + ["int16", "uint16", "uint32", "uint64"]
NUMBERS = FLOATS * 3 + INTEGERS
ANY = NUMBERS + ["bool"] * 3

SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33]
MOST_ELEMENTS = 30_000
SPECIAL_FLOATS = [math.inf, -math.inf, math.nan, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5]
TRIES_FOR_A_STEP = 20

RECIPES: dict[str, Recipe] = {}


def recipe(function: Recipe) -> Recipe:
    """Registers a function that adds one step, or a few that belong together."""
    RECIPES[function.__name__] = function
    return function


class Draw(Choices):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._arrays = np.random.default_rng(seed)
        self._names = 0
        self.opset = self.pick([13, 14, 17, 18, 19, 20, 21, 22, 23])
        self.steps: list[Step] = []
        self.disputes: collections.Counter[str] = collections.Counter()

    def add_steps(self, recipes: Sequence[Recipe], count: int) -> None:
        for _ in range(count * TRIES_FOR_A_STEP):
            before = len(self.steps)
            if before >= count:
                return
            try:
                self.pick(recipes)(self)
            except Rejected as rejection:
                del self.steps[before:]
                if isinstance(rejection, Disputed):
                    self.disputes[str(rejection)] += 1

    def flip(self) -> int:
        return self.between(0, 1)

    def size(self) -> int:
        return self.pick(SIZES)

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1)

    def axes(self, rank: int) -> list[int]:
        return [axis - rank * self.flip() for axis in self.shuffled(rank)[:self.between(1, rank)]]

    def name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def constant(self, elements: Any, dtype: str = "int64") -> Value:
        return Value(self.name(), np.asarray(elements, dtype), Source.CONSTANT)

    def fresh(self, shape: Sequence[int], dtype: str, low: float = -3, high: float = 3,
              has_specials: bool = False) -> Value:
        if math.prod(shape) > MOST_ELEMENTS:
            raise Rejected("too large")
        if dtype.startswith("float"):
            array = np.asarray(self._arrays.uniform(low, high, shape))
            if self.one_in(4):  # For ties.
                array = np.clip(np.round(array * 2) / 2, low, high)
            if has_specials:
                array = np.where(self._arrays.random(shape) < 0.2,
                                 self._arrays.choice(SPECIAL_FLOATS, shape), array)
        elif dtype == "bool":
            array = self._arrays.integers(0, 2, shape)
        else:
            limits = np.iinfo(dtype)
            array = self._arrays.integers(max(int(low), limits.min), min(int(high), limits.max) + 1,
                                          shape)
        return Value(self.name(), np.asarray(array).astype(dtype), self.pick(list(Source)))

    def operand(self, dtypes: Sequence[str], ranks: Sequence[int] = range(5),
                is_exact: bool = False, has_specials: bool = False) -> Value:
        """Mostly a late result. An op that jumps, as rounding does, needs an exact operand."""
        results = [value for step in self.steps[-3:] for value in step.results
                   if value.dtype in dtypes and value.rank in ranks
                   and not (is_exact and value.error)
                   and (has_specials or (value.array.size and np.isfinite(value.array).all()))]
        if results and not self.one_in(6):
            return self.pick(results)
        shape = [0 if has_specials and self.one_in(30) else self.size()
                 for _ in range(self.pick(ranks))]
        return self.fresh(shape, self.pick(dtypes), has_specials=has_specials and self.one_in(3))

    def partner(self, x: Value, dtype: str = "", low: float = -3, high: float = 3) -> Value:
        """A value that broadcasts with `x`."""
        shape = [1 if self.one_in(4) else self.size() if size == 1 and self.flip() else size
                 for size in x.shape[self.between(0, x.rank) * self.flip():]]
        return self.fresh(shape, dtype or x.dtype, low, high)

    def apply(self, op: str, operands: Sequence[Value | None], rounds: bool = False,
              outputs: int = 1, captures: Sequence[Value] = (), **attributes: Any) -> Value:
        """Adds a node, and gives its first result. `captures` are what its subgraphs use."""
        node = helper.make_node(op, [value.name if value else "" for value in operands],
                                [self.name() for _ in range(outputs)], **attributes)
        used = [value for value in dict.fromkeys([*operands, *captures]) if value]
        results = evaluate(node, used, self.opset, rounds, self._arrays)
        if any(value.array.size > MOST_ELEMENTS for value in results):
            raise Rejected("too large")
        self.steps.append(Step(node, used, results))
        return results[0]
