"""Holds `sluice run` against TensorFlow on random graphs, and shrinks those that fail."""

import argparse
import collections
import multiprocessing
import os
import pathlib
import re
import tempfile
from multiprocessing.connection import Connection

# TensorFlow reads these as it is imported. oneDNN's kernels differ from its own in corners.
os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0", CUDA_VISIBLE_DEVICES="")

import numpy as np  # noqa: E402
import tensorflow.compat.v1 as tf  # noqa: E402

from tools.random_graphs import Rejected, parse_options  # noqa: E402
from .comparing import Verdict, documented_ops, judge  # noqa: E402
from .drawing import Draw  # noqa: E402
from .program import Program  # noqa: E402
from .recipes import RECIPES  # noqa: E402
from .shrinking import shrink  # noqa: E402


def try_seed(seed: int, options: argparse.Namespace, scratch: pathlib.Path) -> Verdict:
    sluice = [str(options.sluice.resolve()), "run", f"--engine={options.engine}"]
    recipes = {name: recipe for name, recipe in RECIPES.items() if re.search(options.recipes, name)}
    draw = Draw(seed, recipes)
    program = draw.program(draw.between((options.steps + 2) // 3, options.steps))
    verdict = judge(sluice, program, scratch)
    if not verdict.fault:
        return verdict

    def fails(candidate: Program) -> bool:
        try:
            return bool(judge(sluice, candidate, scratch).fault)
        except Rejected:
            return False

    small = shrink(program, fails, recipes)
    fault = judge(sluice, small, options.failures / str(seed)).fault or verdict.fault
    print(f"seed {seed}, control flow v{1 + small.control_flow_v2}: {fault}\n{small}\n", flush=True)
    return verdict


def try_seeds(seeds: range, options: argparse.Namespace, scratch: pathlib.Path,
              verdicts: Connection) -> None:
    np.seterr(all="ignore")
    tf.logging.set_verbosity(tf.logging.FATAL)
    for seed in seeds:
        try:
            verdicts.send(try_seed(seed, options, scratch))
        except Rejected:
            verdicts.send(None)


def collect_verdicts(options: argparse.Namespace, scratch: pathlib.Path) -> list[Verdict | None]:
    """Some of TensorFlow's kernels abort, so the work is done in a fork that can be replaced."""
    verdicts: list[Verdict | None] = []
    while len(verdicts) < options.graphs:
        seeds = range(options.first_seed, options.first_seed + options.graphs)[len(verdicts):]
        receiver, sender = multiprocessing.Pipe(duplex=False)
        worker = multiprocessing.get_context("fork").Process(
            target=try_seeds, args=(seeds, options, scratch, sender))
        worker.start()
        sender.close()
        try:
            while True:
                verdicts.append(receiver.recv())
        except EOFError:
            worker.join()
        if worker.exitcode and worker.exitcode > 0:
            raise SystemExit(f"the generator failed at seed {options.first_seed + len(verdicts)}")
        if worker.exitcode:
            verdicts.append(None)
    return verdicts


def main() -> int:
    options = parse_options("random_tensorflow", __doc__)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("SLUICE_CACHE_DIR", f"{scratch}/kernels")
        verdicts = [each for each in collect_verdicts(options, pathlib.Path(scratch)) if each]
    faults = sum(bool(verdict.fault) for verdict in verdicts)
    ops = collections.Counter(op for verdict in verdicts for op in verdict.ops)
    documented = documented_ops()
    print("Never drawn:", *sorted(documented - set(ops)))
    print(f"{len(verdicts)} graphs with {len(documented & set(ops))} of the {len(documented)} ops: "
          f"{faults} failed. {options.graphs - len(verdicts)} more were set aside. "
          f"Of {sum(verdict.elements for verdict in verdicts)} elements, rounding left "
          f"{sum(verdict.unjudged for verdict in verdicts)} unjudged.")
    return 1 if faults else 0


if __name__ == "__main__":
    raise SystemExit(main())
