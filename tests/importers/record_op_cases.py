"""Rewrites the `->` lines of op_cases/*.txt with what TensorFlow gives.

tensorflow_ops_test.cc describes the format. The files hold the answers of TensorFlow 2.19, and the
tests need no TensorFlow. A new case needs only its op and inputs; this adds all its outputs.
"""

import ast
import pathlib
import re

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_library, op_def_registry

DTYPES = dict(bool="bool", u8="uint8", i32="int32", i64="int64", f16="float16", f32="float32",
              f64="float64")

# TensorFlow's rewrites drop some of batch normalisation's outputs.
UNOPTIMISED = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})


def parse_tensor(text):
    dtype, sizes, elements = re.split(r"[\[\]]", text.strip())
    shape = [int(size) for size in sizes.split(",") if size]
    values = [float(element) for element in elements.split()]
    values = values or [7 * i % 11 - 4 for i in range(int(np.prod(shape)))]
    return np.array(values).astype(DTYPES[dtype]).reshape(shape)


def format_tensor(array):
    dtype = next(short for short, name in DTYPES.items() if array.dtype == name)
    elements = array.astype(int).flat if dtype == "bool" else array.flat
    words = [str(element).removesuffix(".0") for element in elements]
    return " ".join([f"{dtype}[{','.join(map(str, array.shape))}]", *words])


def parse_attribute(text):
    if text.startswith("DT_"):
        return tf.as_dtype(text[3:].lower().replace("float", "float32"))
    if text in ("true", "false"):
        return text == "true"
    return ast.literal_eval(f"[{text[1:-1]}]" if text.startswith("<") else text)


def is_inferred(definition, name):
    return any(name in (port.type_attr, port.type_list_attr, port.number_attr)
               for port in definition.input_arg)


def run(header, inputs):
    op, *words = header.split()
    attributes = dict(word.split("=", 1) for word in words if "=[DT_" not in word)
    arguments = {name: parse_attribute(text) for name, text in attributes.items()}
    count = arguments.pop("N", len(inputs))
    definition = op_def_registry.get(op)
    for attribute in definition.attr:
        if attribute.HasField("default_value") and not is_inferred(definition, attribute.name):
            arguments.setdefault(attribute.name, None)
    with tf.Graph().as_default(), tf.Session(config=UNOPTIMISED) as session:
        tensors = [tf.constant(array) for array in inputs]
        for port in definition.input_arg:
            is_list = port.number_attr or port.type_list_attr
            taken = [tensors.pop(0) for _ in range(count if is_list else 1)]
            arguments[port.name] = taken if is_list else taken[0]
        outputs = tf.nest.flatten(op_def_library.apply_op(op, **arguments))
        # Batch normalisation's later outputs are scratch space, which TensorFlow leaves undefined.
        return session.run(outputs[:3] if op.startswith("FusedBatchNorm") else outputs)


def record(case):
    header, *lines = [line for line in case.splitlines() if not line.startswith("  ->")]
    if not lines or any(line.startswith(("  =>", "  !")) for line in lines):
        return case
    outputs = run(header, [parse_tensor(line) for line in lines])
    results = [f"  -> {format_tensor(np.asarray(output))}" for output in outputs]
    return "\n".join([header, *lines, *results, ""])


if __name__ == "__main__":
    for path in sorted((pathlib.Path(__file__).parent / "op_cases").glob("*.txt")):
        cases = re.split(r"^(?=[^ ])", path.read_text(), flags=re.MULTILINE)
        path.write_text("".join(record(case) for case in cases if case))
