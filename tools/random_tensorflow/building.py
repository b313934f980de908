"""Builds a program as a TensorFlow graph, and runs it there."""

import enum
from collections import ChainMap
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tools.random_graphs import Rejected
from .program import (Array, Block, Body, Program, Rounding, Source, Step, Tensor, Value,
                      largest_finite)

# The kernels as they are, on the calling thread: TensorFlow's rewrites change results.
UNOPTIMISED = tf.ConfigProto(
    inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1,
    graph_options={"rewrite_options": {"disable_meta_optimizer": True},
                   "optimizer_options": {"opt_level": tf.OptimizerOptions.L0}})

# In units of the type's epsilon: what a careful maths library and a short sum can be out by.
ERROR_OF_A_FUNCTION = 4
ERROR_OF_A_SUM = 16

REFUSALS = (tf.errors.OpError, ValueError, TypeError, LookupError, NotImplementedError)


class Purpose(enum.Enum):
    EXPORT = enum.auto()
    ANSWER = enum.auto()
    # Each step's results are moved at random, by as much as rounding could move them.
    PERTURBED_ANSWER = enum.auto()


class BuiltGraph:
    def __init__(self, program: Program, purpose: Purpose) -> None:
        self.graph = tf.Graph()
        self.feeds: dict[str, Array] = {}
        self._runs = program.runs
        self._purpose = purpose
        self._noises = 0
        (tf.enable_control_flow_v2 if program.control_flow_v2 else tf.disable_control_flow_v2)()
        try:
            with self.graph.as_default():
                leaves = {value: self._leaf(value) for value in program.block.captures()}
                results = self._body(program.block, ChainMap(leaves))()
                self.fetches: list[str] = [result.name for result in results]
                tf.variables_initializer(tf.global_variables(), name="init")
        except REFUSALS as refusal:
            raise Rejected(str(refusal)) from refusal

    def answers(self, count: int = 1) -> list[list[Array]]:
        """The fetches of the last run, `count` times over from fresh variables."""
        feeds = {f"{name}:0": array for name, array in self.feeds.items()}
        answers = []
        try:
            with tf.Session(graph=self.graph, config=UNOPTIMISED) as session:
                for _ in range(count):
                    if self.graph.get_collection(tf.GraphKeys.GLOBAL_VARIABLES):
                        session.run("init", feeds)
                    for _ in range(self._runs):
                        fetched = session.run(self.fetches, feeds)
                    answers.append([np.array(result) for result in fetched])
        except REFUSALS as refusal:
            raise Rejected(str(refusal)) from refusal
        return answers

    def _leaf(self, value: Value) -> Tensor:
        if value.source is Source.CONSTANT:
            return tf.constant(value.array)
        if value.source in (Source.REF_VARIABLE, Source.RESOURCE_VARIABLE):
            return tf.Variable(value.array, use_resource=value.source is Source.RESOURCE_VARIABLE)
        shapes: dict[Source, Any] = {
            Source.FEED: value.shape,
            Source.FEED_OF_ANY_BATCH: [None, *value.shape[1:]][:value.rank],
            Source.FEED_OF_ANY_SIZES: [None] * value.rank,
            Source.FEED_OF_ANY_RANK: None}
        placeholder = tf.placeholder(value.dtype, shapes[value.source], name="x")
        self.feeds[placeholder.op.name] = value.array
        return placeholder

    def _body(self, block: Block, outer: ChainMap[Value, Tensor]) -> Body:
        def body(*arguments: Tensor) -> list[Tensor]:
            tensors = outer.new_child(dict(zip(block.arguments, arguments)))
            for step in block.steps:
                operands = [tensors[value] if value.is_written
                            else tf.convert_to_tensor(tensors[value]) for value in step.operands]
                bodies = [self._body(inner, tensors) for inner in step.blocks]
                tensors.update(zip(step.results, self._step(step, bodies, operands)))
            return [tf.identity(tensors[value]) for value in block.results]
        return body

    def _step(self, step: Step, bodies: list[Body], operands: list[Tensor]) -> list[Tensor]:
        build = step.build if self._purpose is Purpose.EXPORT else step.equivalent or step.build
        perturbs = self._purpose is Purpose.PERTURBED_ANSWER and step.rounding is not Rounding.NONE
        if perturbs and step.rounding in (Rounding.OPERANDS, Rounding.POSITIONS):
            operands = [self._perturbed(x, step, Rounding.RESULT_PLUS_ONE) for x in operands]
        results = [tf.convert_to_tensor(x) for x in tf.nest.flatten(build(*bodies, *operands))]
        if not step.results:
            # The step is being drawn, and only TensorFlow knows how many results it has.
            step.results.extend(Value(np.zeros(0), Source.FEED) for _ in results)
        return [self._perturbed(x, step, step.rounding) if perturbs else x for x in results]

    def _perturbed(self, x: Tensor, step: Step, rounding: Rounding) -> Tensor:
        if x.dtype.is_complex:
            return x + tf.complex(*(self._error(tf.abs(x), step, rounding) for _ in range(2)))
        return x + self._error(tf.abs(x), step, rounding) if x.dtype.is_floating else x

    def _error(self, size: Tensor, step: Step, rounding: Rounding) -> Tensor:
        dtype = size.dtype
        arrays = [value.array for value in step.operands + step.results
                  if value.array.dtype.kind in "fc"]
        size = tf.cast(tf.stop_gradient(size), tf.float64)
        size = tf.where_v2(tf.is_finite(size), size, tf.zeros_like(size))
        size += float(np.finfo(dtype.as_numpy_dtype).tiny) * tf.sign(size)
        units = ERROR_OF_A_FUNCTION
        if rounding is Rounding.RESULT_PLUS_ONE:
            size += 1
        elif rounding is not Rounding.RESULT:
            size += max(map(largest_finite, arrays))
            units = ERROR_OF_A_SUM
        # The narrowest of its types decides.
        epsilon = max(float(np.finfo(array.dtype).eps) for array in arrays)
        if rounding is Rounding.POSITIONS:  # They are f32, and as large as the image.
            epsilon = max(epsilon, float(np.finfo("float32").eps))
            units += max(max(array.shape, default=0) for array in arrays)
        self._noises += 1
        noise = tf.random.uniform(tf.shape(size), -1, 1, tf.float64, seed=self._noises)
        return tf.cast(noise * size * (units * epsilon), dtype)
