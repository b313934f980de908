"""The results of one node, and how far rounding may move them."""

from collections.abc import Sequence

import numpy as np
import onnxruntime
from onnx.reference import ReferenceEvaluator

from tools.random_graphs import Rejected
from .graph import Array, Proto, Value, difference, distance, feeds_of, make_model

PERTURBED_RUNS = 4
# In epsilons of the largest operand or result.
ROUNDINGS = {"float16": 2, "float32": 24, "float64": 256}
# A step is too ill-conditioned to judge by if its error may be this share of its largest result.
LARGEST_ERROR = {"float16": 3e-2, "float32": 1e-3, "float64": 1e-3}


class Disputed(Rejected):
    """The peers give different answers."""


def largest_finite(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0)) if array.dtype.kind == "f" else 0


def evaluate(node: Proto, operands: Sequence[Value], opset: int, rounds: bool,
             random: np.random.Generator) -> list[Value]:
    model = make_model([node], operands, node.output, opset)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.x64quantprecision", "1")  # Or bytes saturate.
    feeds = feeds_of(operands)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        arrays = session.run(None, feeds)
        second_opinion = ReferenceEvaluator(model).run(None, feeds)
    except Exception as error:  # Each has errors of many kinds.
        raise Rejected(str(error)) from error

    results = [Value(name, array) for name, array in zip(node.output, arrays)]
    inexact = [value for value in operands if value.error]
    for run in range(PERTURBED_RUNS if inexact else 0):
        moved = {value.name: _perturbed(value, run, random) for value in inexact}
        for result, other in zip(results, session.run(None, feeds | moved)):
            if other.shape != result.array.shape:
                raise Rejected("rounding decides a shape")
            result.error = max(result.error, distance(other, result.array).max(initial=0))
    largest = max(largest_finite(value.array) for value in [*operands, *results])
    for result, other in zip(results, second_opinion):
        if result.dtype in ROUNDINGS:
            epsilon = float(np.finfo(result.dtype).eps)
            result.error += rounds * ROUNDINGS[result.dtype] * epsilon * max(largest, 1)
            # No sample of perturbations is sure to be the worst.
            result.error = max([result.error, *(value.error for value in inexact)])
        if result.error > LARGEST_ERROR.get(result.dtype, 0) * max(largest_finite(result.array), 1):
            raise Rejected("rounding decides too much")
        if difference(np.asarray(other), result):
            raise Disputed(node.op_type)
    return results


def _perturbed(value: Value, run: int, random: np.random.Generator) -> Array:
    signs = (-1) ** run if run < 2 else random.choice([-1, 1], value.shape)
    return np.asarray(value.array + signs * value.error, value.array.dtype)
