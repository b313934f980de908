"""Writes to ref and resource variables, and the optimisers' updates."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_registry

from ..drawing import INDICES, WIDE_FLOATS, Draw
from ..program import Body, Step, Tensor, Value
from .arrays import strided_slice
from .control import function_of_floats
from .indexing import positions
from .registry import LARGEST, call, recipe, require

DENSE_RULES = ("AdaMax Adadelta Adagrad AdagradDA AdagradV2 Adam AdamWithAmsgrad AddSign "
               "CenteredRMSProp Ftrl FtrlV2 GradientDescent KerasMomentum Momentum PowerSign "
               "ProximalAdagrad ProximalGradientDescent RMSProp")

OPTIMIZERS: dict[str, Callable[[], Any]] = {
    "descent": lambda: tf.train.GradientDescentOptimizer(0.1),
    "momentum": lambda: tf.train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
    "adagrad": lambda: tf.train.AdagradOptimizer(0.1),
    "adam": lambda: tf.train.AdamOptimizer(0.1, epsilon=0.1),
    "rmsprop": lambda: tf.train.RMSPropOptimizer(0.1, momentum=0.5)}


def read_after(effect: Any, variables: list[Any]) -> list[Tensor]:
    # A copy, since a later write to a ref variable would show through its `Identity`.
    with tf.control_dependencies([effect]):
        return [call("DeepCopy", variable.read_value()) for variable in variables]


def write(name: str, operands: list[Value], **attributes: Any) -> Step:
    def build(*given: Any) -> list[Tensor]:
        variables = [each for each in given if isinstance(each, tf.Variable)]
        inputs = [getattr(each, "handle", each) for each in given]
        return read_after(call(name, *inputs, **attributes), variables)
    return Step(f"{name} {attributes}", build, operands, LARGEST)


@recipe(2)
def assign(d: Draw) -> Step:
    x, resource = d.tensor(WIDE_FLOATS + INDICES), d.flip()
    name = "Assign" + d.pick(["", "Add", "Sub"]) + "VariableOp" * resource
    return write(name, [d.variable(d.array(x.dtype, x.shape), resource), x])


@recipe(4)
def assign_part(d: Draw) -> Step:
    dtype, shape, resource = d.pick(WIDE_FLOATS + INDICES), d.shape(1, 3), d.flip()
    variable, prefix = d.variable(d.array(dtype, shape), resource), "Resource" * resource
    kind = d.word("Update Add Sub Mul Max Min")
    if d.one_in(4):
        bounds, masks, part = strided_slice(d, shape)
        operands = [variable, *map(d.fixed, bounds), d.shaped(dtype, part)]
        return write(prefix + "StridedSliceAssign", operands, **masks)
    if kind != "Mul" and d.flip():
        indices, part = positions(d, shape, distinct=kind == "Update")
        operands = [variable, d.fixed(indices), d.shaped(dtype, part)]
        return write(f"{prefix}ScatterNd{kind}", operands)
    indices = (d.integers(d.shuffled(shape[0])[:d.size()]) if kind == "Update"
               else d.indices(d.shape(0, 2), shape[0]))
    updates = d.shaped(dtype, [] if d.one_in(4) else [*indices.shape, *shape[1:]])
    return write(f"{prefix}Scatter{kind}", [variable, d.fixed(indices), updates])


@recipe()
def read_part(d: Draw) -> Step:
    variable = d.variable(d.array(d.pick(WIDE_FLOATS + INDICES), d.shape(1, 3)), resource=True)
    if d.one_in(3):
        return Step("ResourceGatherNd", lambda v, indices: v.gather_nd(indices),
                    [variable, d.fixed(positions(d, variable.shape)[0])])
    batch = d.between(0, variable.rank - 1)
    indices = d.indices(variable.shape[:batch] + d.shape(0, 2), variable.shape[batch])
    return Step(f"ResourceGather batch_dims={batch}",
                lambda v, at: call("ResourceGather", v.handle, at, dtype=v.dtype, batch_dims=batch),
                [variable, d.fixed(indices)])


@recipe(8)
def update_rule(d: Draw) -> Step:
    dtype, shape, resource, sparse = d.pick(WIDE_FLOATS), d.shape(1, 3), d.flip(), d.flip()
    name = f"{'Resource' * resource}{'Sparse' * sparse}Apply{d.word(DENSE_RULES)}"
    definition = op_def_registry.get(name)
    require(definition)
    rows = d.integers(d.shuffled(shape[0])[:d.size()])

    def operand(port: Any) -> Value:
        if port.is_ref or port.type == tf.resource.as_datatype_enum:
            # A mean's square must stay below the mean of the squares.
            low, high = {"var": (-2, 2), "mg": (-0.3, 0.3)}.get(port.name, (0.5, 2))
            return d.variable(d.uniform(shape, low, high, dtype), resource)
        if port.name in ("grad", "delta"):
            return d.shaped(dtype, [len(rows), *shape[1:]] if sparse else shape)
        if port.name in ("indices", "global_step"):
            return d.fixed(rows if port.name == "indices" else np.int64(d.between(1, 5)))
        if port.name == "lr_power":
            return d.fixed(np.array(d.pick([-0.5, -0.3, 0]), dtype))
        is_off = port.name in ("l1", "l2") and d.flip()
        return d.fixed(np.zeros([], dtype) if is_off else d.uniform([], 0.1, 0.9, dtype))

    flags = {each.name: d.flip() for each in definition.attr if each.type == "bool"}
    return write(name, [operand(port) for port in definition.input_arg], **flags)


@recipe(4)
def training_step(d: Draw) -> Step:
    block, name = function_of_floats(d), d.pick(list(OPTIMIZERS))
    require(d.depth == 1 and block.arguments[0].dtype != "float16")
    del block.arguments[1:]

    def build(body: Body, variable: Any) -> list[Tensor]:
        [y] = body(variable + 0)
        loss = tf.reduce_sum(tf.tanh(y))
        return read_after(OPTIMIZERS[name]().minimize(loss, var_list=[variable]), [variable])

    return Step(f"minimize {name}", build, [d.variable(block.arguments[0].array, d.flip())],
                LARGEST, [block])
