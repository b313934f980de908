"""Holds `sluice run` against ONNX Runtime and onnx's reference evaluator, on random graphs."""

import collections
import os
import pathlib
import re
import subprocess
import tempfile
import warnings
from collections.abc import Sequence

import numpy as np
import onnx

from tools.random_graphs import parse_options
from . import array_recipes, network_recipes  # noqa: F401 (they register their recipes)
from .drawing import RECIPES, Draw
from .graph import Step, difference, feeds_of, leaves, make_model, sinks

SECONDS_FOR_A_RUN = 300


def fault_in(steps: Sequence[Step], opset: int, sluice: list[str], folder: pathlib.Path) -> str:
    """Empty if there is none. The model, its feeds and both answers stay in `folder`."""
    inputs, outputs = leaves(steps), sinks(steps)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(make_model([step.node for step in steps], inputs, [each.name for each in outputs],
                         opset), folder / "model.onnx")
    np.savez(folder / "feeds.npz", **feeds_of(inputs))
    np.savez(folder / "peers.npz", **{value.name: value.array for value in outputs})
    command = [*sluice, "model.onnx", "--feeds=feeds.npz", "--allow=warnings", "--out=sluice.npz"]
    try:
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True,
                             timeout=SECONDS_FOR_A_RUN, check=False)
    except subprocess.TimeoutExpired:
        return "no end"
    if run.returncode:
        return f"exit status {run.returncode}: {run.stderr[:400].strip()}"
    with np.load(folder / "sluice.npz") as results:
        faults = {value.name: difference(results[value.name], value) for value in outputs}
    return next((f"{name} {fault}" for name, fault in faults.items() if fault), "")


def shrink(steps: list[Step], opset: int, sluice: list[str], folder: pathlib.Path) -> list[Step]:
    """A step that is cut out gives way to feeds of the values that it had."""
    for step in reversed(steps):
        fewer = [other for other in steps if other is not step]
        if fewer and fault_in(fewer, opset, sluice, folder):
            steps = fewer
    return steps


def main() -> int:
    options = parse_options("random_onnx", __doc__)
    warnings.simplefilter("ignore")
    sluice = [str(options.sluice.resolve()), "run", f"--engine={options.engine}"]
    recipes = [recipe for name, recipe in RECIPES.items() if re.search(options.recipes, name)]
    ops: collections.Counter[str] = collections.Counter()
    disputes: collections.Counter[str] = collections.Counter()
    graphs = faults = 0
    with tempfile.TemporaryDirectory() as name:
        scratch = pathlib.Path(name)
        os.environ.setdefault("SLUICE_CACHE_DIR", str(scratch / "kernels"))
        for seed in range(options.first_seed, options.first_seed + options.graphs):
            draw = Draw(seed)
            draw.add_steps(recipes, draw.between((options.steps + 2) // 3, options.steps))
            disputes += draw.disputes
            ops.update(step.node.op_type for step in draw.steps)
            graphs += bool(draw.steps)
            if not draw.steps or not fault_in(draw.steps, draw.opset, sluice, scratch):
                continue
            faults += 1
            steps = shrink(draw.steps, draw.opset, sluice, scratch)
            fault = fault_in(steps, draw.opset, sluice, options.failures / str(seed))
            print(f"seed {seed}, opset {draw.opset}: {fault}",
                  *(f"  {value.name} = {value.source.name.lower()} {value.dtype}{value.shape}"
                    for value in leaves(steps)),
                  *(f"  {onnx.helper.printable_node(step.node)}" for step in steps),
                  sep="\n", flush=True)
    print("Nodes left out because the peers disagree:",
          ", ".join(f"{op} {count}" for op, count in disputes.most_common()))
    print(f"{graphs} graphs with {ops.total()} nodes of {len(ops)} ops: {faults} failed.")
    return 1 if faults else 0


if __name__ == "__main__":
    raise SystemExit(main())
