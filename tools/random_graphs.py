"""What the tools that draw TensorFlow graphs and ONNX graphs have in common."""

import argparse
import pathlib
import random
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy.typing as npt

T = TypeVar("T")
Array = npt.NDArray[Any]

ROOT = pathlib.Path(__file__).resolve().parents[1]


class Rejected(Exception):
    """A peer refuses what was drawn, or leaves its result open."""


class HasArray:
    array: Array

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> str:
        return str(self.array.dtype)


class Choices:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def between(self, low: int, high: int) -> int:
        if low > high:
            raise Rejected("an empty range")
        return self._random.randint(low, high)

    def one_in(self, count: int) -> bool:
        return self.between(1, count) == 1

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def word(self, words: str) -> str:
        return self.pick(words.split())

    def shuffled(self, count: int) -> list[int]:
        return self._random.sample(range(count), count)


def parse_options(module: str, description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"python3 -m tools.{module}", description=description)
    parser.add_argument("--sluice", type=pathlib.Path, default=ROOT / "bazel-bin/tools/sluice")
    parser.add_argument("--engine", choices=["compiled", "reference"], default="compiled")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--graphs", type=int, default=100)
    parser.add_argument("--steps", type=int, default=8, help="about the most that a graph has")
    parser.add_argument("--recipes", default="", help="a pattern for their names, as in `pool`")
    parser.add_argument("--failures", type=pathlib.Path, required=True,
                        help="gets a folder for each, with its graph, feeds and answers")
    return parser.parse_args()
