"""Rewrites the `->` lines of op_cases/*.txt with what TensorFlow gives.

op_case.h describes the format. The files hold the answers of TensorFlow 2.19, and the
tests need no TensorFlow. A new case needs only its op and inputs; this adds all its outputs.
"""

import ast
import pathlib

import tensorflow.compat.v1 as tf
from tensorflow.core.framework import types_pb2
from tensorflow.python.framework import op_def_library, op_def_registry

import op_case

# TensorFlow's rewrites drop some of batch normalisation's outputs.
UNOPTIMISED = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})


def parse_attribute(text):
    if text.startswith("DT_"):
        return tf.as_dtype(types_pb2.DataType.Value(text))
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
        if op == "Dequantize":
            tensors[0] = tf.bitcast(tensors[0], arguments.pop("T"))
        for port in definition.input_arg:
            is_list = port.number_attr or port.type_list_attr
            taken = [tensors.pop(0) for _ in range(count if is_list else 1)]
            arguments[port.name] = taken if is_list else taken[0]
        outputs = tf.nest.flatten(op_def_library.apply_op(op, **arguments))
        # Batch normalisation's later outputs are scratch space, which TensorFlow leaves undefined.
        return "->", session.run(outputs[:3] if op.startswith("FusedBatchNorm") else outputs)


if __name__ == "__main__":
    op_case.record_all(pathlib.Path(__file__).parent / "op_cases", run)
