"""Serves a BERT-like ONNX model from eight threads, with lengths that vary and a changing weight.

    python3 tools/benchmarks/serving.py model.onnx [--seconds 600]

Needs the sluice wheel, onnx and onnxruntime. Each runtime has a process of its own, in turn. Every
second, one matrix changes between two values: Sluice sets a variable, and ONNX Runtime is fed an
initialiser. Each answer must be ONNX Runtime's for one of the two.
"""

import argparse
import importlib
import itertools
import multiprocessing
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Feeds: TypeAlias = dict[str, Array]
# One call answers a request, and the other replaces the weight.
Server: TypeAlias = tuple[Callable[[Feeds], Any], Callable[[Array], Any]]

THREADS = 8
REQUESTS = 300
TOLERANCE = 1e-3


@dataclass
class Load:
    model: Path
    weight: str
    values: list[Array]
    requests: list[Feeds]
    answers: list[list[Array]]  # Each request's first row, for each value.


def on_sluice(load: Load) -> Server:
    sluice = importlib.import_module("sluice")  # Its native half has no types to check.
    graph = sluice.unfreeze(sluice.load(load.model), lambda name: name == load.weight)
    session = sluice.Session(graph)
    [variable] = graph.trainable_variables()
    output = next(iter(graph.outputs.values()))
    return (lambda feeds: session.run(output, feeds),
            lambda value: session.set(variable, value))


def on_onnxruntime(load: Load) -> Server:
    import onnx
    import onnxruntime
    model = onnx.load(load.model)
    model.graph.input.append(onnx.helper.make_tensor_value_info(
        load.weight, onnx.TensorProto.FLOAT, load.values[0].shape))
    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    weights: Feeds = {}
    return (lambda feeds: session.run(None, feeds | weights)[0],
            lambda value: weights.update({load.weight: value}))


def make_load(path: Path) -> Load:
    import onnx
    graph = onnx.load(path).graph
    factors = {node.input[1] for node in graph.node if node.op_type == "MatMul"}
    weight = next(each for each in graph.initializer if each.name in factors)
    value = onnx.numpy_helper.to_array(weight)
    draw = np.random.default_rng(0)
    requests = []
    for length in draw.lognormal(3.2, 0.7, REQUESTS).clip(4, 256).astype(int):
        ids = draw.integers(1000, 20000, (1, length))
        given = {"attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        requests.append({each.name: given.get(each.name, ids) for each in graph.input})
    load = Load(path, weight.name, [value, -value], requests, [[] for _ in requests])
    answer, replace = on_onnxruntime(load)
    for each in load.values:
        replace(each)
        for feeds, answers in zip(requests, load.answers):
            answers.append(answer(feeds)[0, 0].copy())
    return load


def resident_megabytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) // 1024


def serve(start: Callable[[Load], Server], load: Load, seconds: float) -> bool:
    answer, replace = start(load)
    for feeds in load.requests[:5]:
        answer(feeds)
    end = time.monotonic() + seconds

    def client(seed: int) -> tuple[list[float], int]:
        times, wrong = [], 0
        draw = random.Random(seed)
        while (begin := time.monotonic()) < end:
            i = draw.randrange(len(load.requests))
            row = answer(load.requests[i])[0, 0]
            times.append(time.monotonic() - begin)
            wrong += not any(abs(row - each).max() < TOLERANCE for each in load.answers[i])
        return times, wrong

    memory = []
    with ThreadPoolExecutor(THREADS) as pool:
        clients = [pool.submit(client, seed) for seed in range(THREADS)]
        values = itertools.cycle(load.values)
        while time.monotonic() < end:
            replace(next(values))
            time.sleep(1)
            memory.append(resident_megabytes())
    latencies = np.concatenate([each.result()[0] for each in clients]) * 1e3
    wrong = sum(each.result()[1] for each in clients)
    name = start.__name__.removeprefix("on_")
    print(f"{name}: {len(latencies) / seconds:.1f} requests a second;",
          f"median {np.median(latencies):.1f} ms, p99 {np.percentile(latencies, 99):.1f} ms;",
          f"{wrong} wrong; peak MB in each fifth:",
          *(max(part, default=0) for part in np.array_split(memory, 5)), flush=True)
    return wrong == 0


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--seconds", type=float, default=600, help="for each runtime")
    options = parser.parse_args()
    load = in_new_process(make_load, options.model)
    return int(not all([in_new_process(serve, start, load, options.seconds)
                        for start in (on_sluice, on_onnxruntime)]))


if __name__ == "__main__":
    sys.exit(main())
