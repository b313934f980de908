"""What the PyTorch and JAX twins share: reading a model's folder, and obeying compare.py.

A twin takes its first steps, which compile, saves their last result and says `ready`. Then each
line on its input is a number of seconds, and it answers with the median milliseconds of a step.
"""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Step = Callable[[], Array]

WARM_UP_STEPS = 2
FEWEST_STEPS = 3


class Model:
    """A folder that write_model.cc wrote. Its arrays have Sluice's layouts."""

    def __init__(self, folder: Path) -> None:
        settings = json.loads((folder / "settings.json").read_text())
        self.architecture: str = settings["architecture"]
        self.layers: int = settings["layers"]
        self.head_size: int = settings["head_size"]
        self.epsilon: float = settings["epsilon"]
        self.optimizer: str = settings["optimizer"]
        self.rate: float = settings["rate"]
        self.trains = bool(self.optimizer)
        with np.load(folder / "feeds.npz") as feeds:
            # The feeds of each step, which then start again.
            self.steps: list[list[Array]] = (
                [[feeds[name][:, :-1].copy(), feeds[name][:, 1:].copy()]
                 for name in feeds if name.startswith("batch")] or
                [[feeds[name] for name in ("x", "labels") if name in feeds]])
            self.caches: list[Array] = [feeds[name] for name in feeds if name.startswith("past")]
        with np.load(folder / "weights.npz") as weights:
            self.untaken: list[tuple[str, Array]] = list(weights.items())

    def take(self, *kinds: str) -> list[Array]:
        """The next weights, whose names must end in these kinds."""
        taken, self.untaken = self.untaken[:len(kinds)], self.untaken[len(kinds):]
        names = [name for name, _ in taken]
        if tuple(name.rpartition("/")[2] for name in names) != kinds:
            raise ValueError(f"the twin wants {kinds}, but the next weights are {names}")
        return [array for _, array in taken]

    def take_attention(self) -> list[Array]:
        """The kernel and bias of the query, key and value, joined into one projection."""
        parts = [self.take("kernel", "bias") for _ in range(3)]
        return [np.concatenate(arrays, -1) for arrays in zip(*parts)]


def median_milliseconds(step: Step, seconds: float) -> float:
    for _ in range(WARM_UP_STEPS):
        step()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < FEWEST_STEPS:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def serve(make_step: Callable[[Model, argparse.Namespace], Step], version: str) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mode", required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--tf32", action="store_true")
    parser.add_argument("--bf16", action="store_true")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    # Whatever a library prints goes to the log, and not among the answers.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    model = Model(options.folder)
    step = make_step(model, options)
    if model.untaken:
        raise ValueError(f"the twin has no use for the weight {model.untaken[0][0]}")
    for _ in range(options.steps - 1):
        step()
    np.savez(options.out, result=step())
    print("ready", version, file=answers)
    for line in sys.stdin:
        print(median_milliseconds(step, float(line)), file=answers)
