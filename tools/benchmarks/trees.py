"""Times ensembles of 300 trees on Sluice and on ONNX Runtime, for one row and for 10,000.

    python3 tools/benchmarks/trees.py bazel-bin/tools/sluice

Needs scikit-learn, skl2onnx and onnxruntime. The two take turns, and the best median of each
counts. ONNX Runtime's times include a call from Python, so the net speed-up first takes off each
one's time for a model that does nothing. The models have no `ZipMap`, which would slow only that
peer.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime
from skl2onnx import to_onnx
from sklearn import datasets, ensemble

TREES = 300
FEATURES = 30
TRAINING_ROWS = 5_000
BATCHES = (1, 10_000)
ROUNDS = 3
SECONDS = 0.5
IDLE_MODEL = '<ir_version: 8, opset_import: ["" : 17]> g (float[1] X) => (float[1] X) {}'


def models() -> Iterator[tuple[str, Any, Any]]:
    """A name, a trained model, and rows that it has not seen."""
    count = TRAINING_ROWS + max(BATCHES)
    shape = dict(n_samples=count, n_features=FEATURES, n_informative=15, random_state=0)
    classes = datasets.make_classification(n_classes=3, **shape)
    numbers = datasets.make_regression(noise=10, **shape)
    for name, model, (x, y) in [
        ("Random forest, 3 classes", ensemble.RandomForestClassifier(TREES), classes),
        ("Boosted, depth 3", ensemble.GradientBoostingRegressor(n_estimators=TREES), numbers),
        ("Boosted, depth 6, 3 classes",
         ensemble.GradientBoostingClassifier(n_estimators=TREES // 3, max_depth=6), classes),
    ]:
        x = x.astype(np.float32)
        model.set_params(random_state=0, max_features="sqrt")
        yield name, model.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS]), x[TRAINING_ROWS:]


def time_peer(model: bytes, rows: Any, threads: int) -> tuple[float, dict[str, Any]]:
    """The median in milliseconds, and the outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    names = [output.name for output in session.get_outputs()]
    feeds = {"X": rows}
    outputs = dict(zip(names, session.run(names, feeds)))
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        session.run(names, feeds)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times), outputs


def time_sluice(sluice: Path, model: bytes, rows: Any,
                threads: int) -> tuple[float, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.onnx").write_bytes(model)
        np.savez(folder / "feeds.npz", X=rows)
        answer = subprocess.check_output(
            [sluice.resolve(), "bench", "model.onnx", "--feeds", "feeds.npz", "--threads",
             str(threads), "--format", "json", "--out", "out.npz"], cwd=folder)
        return float(json.loads(answer)["median_ms"]), dict(np.load(folder / "out.npz"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sluice", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()

    def race(model: bytes, rows: Any) -> tuple[float, float]:
        ours, theirs = [], []
        for _ in range(ROUNDS):
            taken, results = time_sluice(arguments.sluice, model, rows, arguments.threads)
            ours.append(taken)
            taken, expected = time_peer(model, rows, arguments.threads)
            theirs.append(taken)
            scores = list(expected)[-1]
            np.testing.assert_allclose(results[scores], expected[scores], rtol=1e-4, atol=1e-3)
        return min(ours), min(theirs)

    idle = race(onnx.parser.parse_model(IDLE_MODEL).SerializeToString(), np.zeros(1, np.float32))
    print("| Model | Rows | Sluice, ms | ONNX Runtime, ms | Speed-up | Net |\n" + 6 * "|---" + "|")
    print(f"| Nothing | 1 | {idle[0]:.3g} | {idle[1]:.3g} | | |")
    for name, trained, rows in models():
        options = {"zipmap": False} if hasattr(trained, "classes_") else None
        model = to_onnx(trained, rows[:1], options=options).SerializeToString()
        for batch in BATCHES:
            ours, theirs = race(model, rows[:batch])
            print(f"| {name} | {batch:,} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} | "
                  f"{(theirs - idle[1]) / (ours - idle[0]):.1f} |", flush=True)


if __name__ == "__main__":
    main()
