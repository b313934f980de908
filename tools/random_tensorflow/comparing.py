"""Runs a program in Sluice, and judges the results by TensorFlow's."""

import dataclasses
import functools
import pathlib
import re
import subprocess

import numpy as np

from tools.random_graphs import ROOT, Rejected
from .building import BuiltGraph, Purpose
from .program import Array, Program, describe

PERTURBED_RUNS = 16
SECONDS_FOR_A_RUN = 300


@dataclasses.dataclass
class Verdict:
    fault: str = ""
    ops: set[str] = dataclasses.field(default_factory=set)
    elements: int = 0
    # Those that differ, where rounding alone leaves no digit of TensorFlow's own answer.
    unjudged: int = 0


def judge(sluice: list[str], program: Program, folder: pathlib.Path) -> Verdict:
    """`sluice` is the command, up to the model. The graph, feeds and answers stay in `folder`."""
    graph = BuiltGraph(program, Purpose.EXPORT)
    has_stand_in = any(step.equivalent for step in program.block.all_steps())
    [expected] = (BuiltGraph(program, Purpose.ANSWER) if has_stand_in else graph).answers()
    definition = graph.graph.as_graph_def()
    bodies = [definition.node, *(function.node_def for function in definition.library.function)]
    verdict = Verdict(ops={node.op for nodes in bodies for node in nodes})

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "graph.pb").write_bytes(definition.SerializeToString())
    np.savez(folder / "feeds.npz", **graph.feeds)
    np.savez(folder / "tensorflow.npz", **dict(zip(graph.fetches, expected)))
    verdict.fault = _run(sluice, folder, graph.fetches, program.runs)
    if not verdict.fault:
        with np.load(folder / "sluice.npz") as results:
            _compare(program, [results[name] for name in graph.fetches], expected, verdict)
    return verdict


def _run(sluice: list[str], folder: pathlib.Path, fetches: list[str], runs: int) -> str:
    command = [*sluice, "graph.pb", "--feeds=feeds.npz", "--init=init", f"--steps={runs}",
               "--allow=warnings", "--out=sluice.npz", *(f"--fetch={name}" for name in fetches)]
    (folder / "command").write_text(" ".join(command) + "\n")
    try:
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True,
                             timeout=SECONDS_FOR_A_RUN, check=False)
    except subprocess.TimeoutExpired:
        return "no end"
    lacking = set(re.findall(r"the TensorFlow op `(\w+)` is not supported", run.stderr))
    if lacking and not lacking & documented_ops():
        raise Rejected("a gradient needs an op that the manual does not list")
    return f"exit status {run.returncode}: {run.stderr[:400].strip()}" if run.returncode else ""


@functools.cache
def documented_ops() -> set[str]:
    table = (ROOT / "docs/ops.md").read_text().split("\n## TensorFlow\n")[1]
    return set(re.findall(r"`(\w+)`", table))


def _compare(program: Program, results: list[Array], expected: list[Array],
             verdict: Verdict) -> None:
    perturbed: list[list[Array]] = []
    for index, (actual, wanted) in enumerate(zip(results, expected)):
        verdict.elements += wanted.size
        has_type = (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if has_type and not _distance(actual, wanted).any():
            continue
        perturbed = perturbed or BuiltGraph(program, Purpose.PERTURBED_ANSWER).answers(
            PERTURBED_RUNS)
        others = [answer[index] for answer in perturbed]
        if any(other.shape != wanted.shape for other in others):
            verdict.unjudged += wanted.size
            continue
        if not has_type:
            verdict.fault = f"result {index} is {describe(actual)}, not {describe(wanted)}"
            return
        distance = _distance(actual, wanted)
        # A sample of this size seldom reaches less than half as far as the errors can.
        tolerance = 2 * np.max([_distance(other, wanted) for other in others], axis=0)
        # Where TensorFlow's answer has no digit left, as near a pole, any other is as good.
        is_void = np.isinf(tolerance) | (tolerance > np.maximum(1, np.abs(wanted.astype(complex))))
        verdict.unjudged += int(np.sum((distance > 0) & is_void))
        wrong = np.flatnonzero((distance > tolerance) & ~is_void)
        if wrong.size:
            at = wrong[0]
            verdict.fault = (f"element {at} of result {index} is {actual.flat[at]}, not "
                             f"{wanted.flat[at]} within {tolerance.flat[at]:.2g}; "
                             f"{wrong.size} of {wanted.size} are wrong")
            return


def _distance(a: Array, b: Array) -> Array:
    """Infinite between integers that differ, and between NaN and a number."""
    if a.dtype.kind not in "fc":
        return np.where(a == b, 0, np.inf)
    distance = np.abs(a.astype("complex128") - b.astype("complex128"))
    is_same = (a == b) | (np.isnan(a) & np.isnan(b))
    if a.dtype != "float16":
        is_same |= distance < 2 * np.finfo(a.dtype).tiny  # TensorFlow flushes subnormals to zero.
    return np.where(is_same, 0, np.where(np.isnan(distance), np.inf, distance))
