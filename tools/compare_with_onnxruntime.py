#!/usr/bin/env python3
"""Runs an ONNX model in Sluice and in ONNX Runtime, and compares the outputs.

Needs the `onnxruntime` package. Each SIZES is one run, and gives the model's symbolic dimensions,
as in `batch_size=2,sequence_length=16`. Inputs are random, unless --feeds gives them.
"""

import argparse
import pathlib
import subprocess
import sys
import tempfile
from typing import Any

import numpy as np
import onnxruntime

NUMPY_NAMES = {"float": "float32", "double": "float64"}


def random_feeds(session: Any, sizes: str, limits: dict[str, int]) -> dict[str, Any]:
    size_of = dict(pair.split("=") for pair in sizes.split(",") if pair)
    generator = np.random.default_rng(0)
    feeds = {}
    for wanted in session.get_inputs():
        shape = [int(size_of.get(dim, dim)) for dim in wanted.shape]
        element = wanted.type.removeprefix("tensor(").removesuffix(")")
        dtype = np.dtype(NUMPY_NAMES.get(element, element))
        if dtype.kind == "f":
            feeds[wanted.name] = generator.standard_normal(shape).astype(dtype)
        else:
            feeds[wanted.name] = generator.integers(0, limits.get(wanted.name, 2), shape, dtype)
    return feeds


def largest_error(sluice: str, model: str, session: Any, feeds: dict[str, Any]) -> float:
    """Over all outputs, each relative to its own largest magnitude."""
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        np.savez(folder / "in.npz", **feeds)
        subprocess.run(
            [sluice, "run", model, "--feeds", folder / "in.npz", "--out", folder / "out.npz"],
            check=True,
        )
        results = dict(np.load(folder / "out.npz"))
    errors = []
    for output, expected in zip(session.get_outputs(), session.run(None, feeds)):
        actual = results[output.name]
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            sys.exit(f"{output.name} is {actual.dtype}{actual.shape}, "
                     f"not {expected.dtype}{expected.shape}")
        wide = expected.astype(np.float64)
        errors.append(np.abs(actual - wide).max(initial=0) / np.abs(wide).max(initial=1e-30))
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("sizes", nargs="*", default=[""], metavar="SIZES")
    parser.add_argument("--sluice", default="bazel-bin/tools/sluice")
    parser.add_argument("--feeds", metavar="FILE.npz")
    parser.add_argument("--below", action="append", default=[], metavar="INPUT=N",
                        help="draw an integer input from [0, N) rather than [0, 2)")
    parser.add_argument("--tolerance", type=float, default=1e-4)
    arguments = parser.parse_intermixed_args()
    limits = {name: int(limit) for name, limit in (pair.split("=") for pair in arguments.below)}
    session = onnxruntime.InferenceSession(arguments.model)
    agree = True
    for sizes in arguments.sizes:
        given = arguments.feeds
        feeds = dict(np.load(given)) if given else random_feeds(session, sizes, limits)
        error = largest_error(arguments.sluice, arguments.model, session, feeds)
        print(f"{sizes or arguments.model}: largest relative error {error:.1e}")
        agree = agree and error <= arguments.tolerance
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
