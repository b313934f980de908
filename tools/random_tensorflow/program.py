"""A random graph as data, from which it can be built again with steps left out."""

import dataclasses
import enum
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from tools.random_graphs import HasArray

Array = npt.NDArray[Any]
Tensor = Any  # TensorFlow's, which has no types to check against.
Body = Callable[..., list[Tensor]]


class Rounding(enum.Enum):
    """What the rounding error of a step is proportional to."""

    NONE = enum.auto()
    RESULT = enum.auto()
    RESULT_PLUS_ONE = enum.auto()  # As in exp(x) - 1.
    LARGEST = enum.auto()  # Of the operands and results, as in a sum that cancels.
    OPERANDS = enum.auto()  # The same, and it works as if from slightly different operands.
    POSITIONS = enum.auto()  # That too, and it works out positions in an image.


class Source(enum.Enum):
    """How a value enters a graph that does not compute it."""

    CONSTANT = enum.auto()
    FEED = enum.auto()
    FEED_OF_ANY_BATCH = enum.auto()
    FEED_OF_ANY_SIZES = enum.auto()
    FEED_OF_ANY_RANK = enum.auto()
    REF_VARIABLE = enum.auto()
    RESOURCE_VARIABLE = enum.auto()


@dataclasses.dataclass(eq=False)
class Value(HasArray):
    array: Array  # What TensorFlow gave when the value was drawn.
    source: Source
    # The step that takes it needs these very elements, so a loop may not change them.
    is_fixed: bool = False
    # The step that takes it gets the variable itself, and not its value.
    is_written: bool = False

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith("float")


@dataclasses.dataclass(eq=False)
class Step:
    label: str
    # Takes a function for each block, and then a tensor for each operand.
    build: Callable[..., Any]
    operands: list[Value]
    rounding: Rounding = Rounding.NONE
    blocks: list["Block"] = dataclasses.field(default_factory=list)
    # Stands in for `build` where TensorFlow has no kernel for the CPU.
    equivalent: Callable[..., Any] | None = None
    results: list[Value] = dataclasses.field(default_factory=list)
    recipe: str = ""


@dataclasses.dataclass(eq=False)
class Block:
    """A branch, a loop's body, a function to differentiate, or a whole graph."""

    steps: list[Step]
    results: list[Value]
    arguments: list[Value] = dataclasses.field(default_factory=list)

    def all_steps(self) -> Iterator[Step]:
        """Inner steps come before the one that holds them."""
        for step in self.steps:
            for block in step.blocks:
                yield from block.all_steps()
            yield step

    def captures(self) -> list[Value]:
        """The values that it uses and does not define."""
        used = [value for step in self.steps for value in _uses(step)] + self.results
        defined = {value for step in self.steps for value in step.results} | set(self.arguments)
        return [value for value in dict.fromkeys(used) if value not in defined]

    def without(self, cut: Iterable[Step] = ()) -> "Block":
        """Leaves out the steps whose first result is that of one in `cut`, and all dead steps."""
        firsts = {step.results[0] for step in cut}
        needed = set(self.results)
        kept: list[Step] = []
        for step in reversed(self.steps):
            if step.results[0] not in firsts and needed.intersection(step.results):
                blocks = [block.without(cut) for block in step.blocks]
                kept.insert(0, dataclasses.replace(step, blocks=blocks))
                needed.update(_uses(kept[0]))
        return Block(kept, self.results, self.arguments)


@dataclasses.dataclass
class Program:
    block: Block
    control_flow_v2: bool
    runs: int = 1

    def __str__(self) -> str:
        names: dict[Value, str] = {}

        def listed(values: list[Value]) -> str:
            return ", ".join(names.setdefault(value, f"v{len(names)}") for value in values)

        def lines(block: Block, indent: str) -> Iterator[str]:
            for step in block.steps:
                yield f"{indent}{listed(step.results)} = {step.label} of {listed(step.operands)}"
                for inner in step.blocks:
                    yield f"{indent}  given {listed(inner.arguments) or 'nothing'}:"
                    yield from lines(inner, indent + "    ")
            yield f"{indent}return {listed(block.results)}"

        leaves = [f"  {listed([value])} = {value.source.name.lower()} {describe(value.array)}"
                  for value in self.block.captures()]
        return "\n".join([*leaves, *lines(self.block, "  ")])


def describe(array: Array) -> str:
    elements = " ".join(str(element) for element in array.flat[:24])
    return f"{array.dtype}{list(array.shape)} {elements}{' ...' if array.size > 24 else ''}"


def largest_finite(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)].astype("complex128")).max(initial=0))


def _uses(step: Step) -> list[Value]:
    return step.operands + [value for block in step.blocks for value in block.captures()]
