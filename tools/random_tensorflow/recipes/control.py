"""Branches, loops, calls and gradients, around blocks of other steps."""

import tensorflow.compat.v1 as tf

from ..drawing import Draw
from ..program import Block, Body, Step, Tensor, Value
from .registry import LARGEST, recipe, require

DEEPEST = 3


def inner_block(d: Draw) -> Block:
    require(d.depth < DEEPEST)
    block = d.block(d.between(1, 3))
    block.results = [d.pick(block.results)]
    return block.without()


def function_of_floats(d: Draw, fixed_too: bool = False) -> Block:
    """A block with a float result, some of whose float operands have become arguments."""
    block = inner_block(d)
    block.arguments = [value for value in block.captures() if value.is_float
                       and not value.is_written and (fixed_too or not value.is_fixed)][:3]
    require(block.arguments and block.results[0].is_float)
    return block


def blended(x: Tensor, y: Tensor, same_shape: bool) -> Tensor:
    """Depends on both, has the type of `x`, and stays small however often it is repeated."""
    y = tf.tanh(tf.cast(y, x.dtype))
    return x * 0.5 + (tf.reshape(y, tf.shape(x)) if same_shape else tf.tanh(tf.reduce_sum(y) / 64))


@recipe(8)
def branch(d: Draw) -> Step:
    blocks = [inner_block(d) for _ in range(d.pick([2, 2, 2, 3]))]
    dtype = blocks[0].results[0].dtype
    for block in blocks:
        if block.results[0].dtype != dtype:
            block.steps, block.results = [], [d.like(blocks[0].results[0])]
    if len(blocks) == 3:
        return Step("switch_case", lambda *given: tf.switch_case(given[3], list(given[:3])),
                    [d.leaf(d.indices([], 4, -1).astype("int32"))], blocks=blocks)
    if d.flip():
        return Step("cond", lambda yes, no, flag: tf.cond(tf.reshape(flag, []), yes, no),
                    [d.shaped("bool", [])], blocks=blocks)
    return Step("cond on the first element",
                lambda yes, no, x: tf.cond(tf.reshape(x, [-1])[0] > 0, yes, no),
                [d.tensor(["float32", "int32"], least=1)], blocks=blocks)


@recipe(8)
def loop(d: Draw) -> Step:
    block = function_of_floats(d)
    same = [value.shape == block.results[0].shape for value in block.arguments]

    def build(body: Body, trips: Tensor, *initial: Tensor) -> list[Tensor]:
        def step(i: Tensor, *carried: Tensor) -> list[Tensor]:
            [y] = body(*carried)
            return [i + 1, *(tf.ensure_shape(blended(x, y, fits), x.shape)
                             for x, fits in zip(carried, same))]
        return list(tf.while_loop(lambda i, *_: i < trips, step, [0, *initial],
                                  parallel_iterations=1))

    return Step("while_loop", build, [d.fixed(d.between(0, 3)), *block.arguments], LARGEST, [block])


@recipe(4)
def loop_over_rows(d: Draw) -> Step:
    block, kind = function_of_floats(d), d.word("map_fn scan foldl foldr")
    del block.arguments[1:]
    [x], [y] = block.arguments, block.results
    rows = d.shaped(x.dtype, [d.between(1, 3), *x.shape])

    def build(body: Body, elements: Tensor, initial: Tensor) -> Tensor:
        if kind == "map_fn":
            return tf.map_fn(lambda row: body(row)[0], elements, fn_output_signature=y.dtype,
                             parallel_iterations=1)

        def step(state: Tensor, row: Tensor) -> Tensor:
            result = blended(state, body(state * 0.5 + row)[0], x.shape == y.shape)
            return tf.ensure_shape(result, state.shape)
        return getattr(tf, kind)(step, elements, initial, parallel_iterations=1)

    return Step(kind, build, [rows, x], LARGEST, [block])


@recipe()
def growing_loop(d: Draw) -> Step:
    def build(trips: Tensor, x: Tensor) -> Tensor:
        return tf.while_loop(lambda i, _: i < trips,
                             lambda i, rows: [i + 1, tf.concat([rows, -rows[:2]], 0)], [0, x],
                             [tf.TensorShape([]), tf.TensorShape(None)])[1]
    return Step("growing while_loop", build,
                [d.fixed(d.between(0, 3)), d.tensor(["float32", "int32"], 1)])


@recipe(2)
def call(d: Draw) -> Step:
    block = function_of_floats(d)
    return Step("function", lambda body, *given: tf.function(body, autograph=False)(*given),
                list(block.arguments), blocks=[block])


@recipe(24)
def gradients(d: Draw) -> Step:
    block = function_of_floats(d, fixed_too=True)
    weights: Value = d.like(block.results[0])

    def build(body: Body, seed: Tensor, *given: Tensor) -> list[Tensor]:
        xs = [tf.identity(x) for x in given]
        found = [each for each in tf.gradients(body(*xs), xs, seed) if each is not None]
        require(found)
        return found

    return Step("gradients", build, [weights, *block.arguments], LARGEST, [block])
