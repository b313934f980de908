"""Element-wise ops, reductions, and ops that move elements."""

import math
from typing import Any

import numpy as np
from onnx import helper

from .drawing import ANY, F32, FLOATS, INTEGERS, NUMBERS, Draw, recipe

RANKED = range(1, 5)


@recipe
def smooth(draw: Draw) -> None:
    op = draw.word("Acos Acosh Asin Asinh Atan Atanh Celu Cos Cosh Elu Erf Exp Gelu HardSigmoid "
                   "HardSwish LeakyRelu Log Mish Reciprocal Selu Sigmoid Sin Sinh Softplus "
                   "Softsign Sqrt Tan Tanh")
    # ONNX Runtime computes some of these in f32, whatever the type.
    draw.apply(op, [draw.operand(F32, has_specials=True)], rounds=True)


@recipe
def exact_unary(draw: Draw) -> None:
    draw.apply(draw.word("Abs Neg Relu Identity"), [draw.operand(NUMBERS, has_specials=True)])


@recipe
def jump(draw: Draw) -> None:
    op = draw.word("BitwiseNot Ceil Floor IsInf IsNaN Not Round Shrink Sign ThresholdedRelu")
    dtypes = {"Not": ["bool"], "BitwiseNot": INTEGERS}.get(op, FLOATS)
    draw.apply(op, [draw.operand(dtypes, is_exact=True, has_specials=True)])


@recipe
def arithmetic(draw: Draw) -> None:
    x = draw.operand(NUMBERS, has_specials=True)
    y = draw.operand([x.dtype], [x.rank]) if draw.one_in(3) else draw.partner(x)
    draw.apply(draw.word("Add Add Sub Mul Mul Max Min Sum Mean PRelu"), [x, y], rounds=True)


@recipe
def division(draw: Draw) -> None:
    x = draw.operand(NUMBERS, is_exact=True)
    op = draw.word("Div Mod Pow")
    options: dict[str, Any] = {"fmod": int(x.dtype in FLOATS or draw.flip())} if op == "Mod" else {}
    low = -5 if draw.flip() and op != "Pow" and not x.dtype.startswith("u") else 1
    draw.apply(op, [x, draw.partner(x, low=low, high=low + 3)], rounds=True, **options)


@recipe
def logic(draw: Draw) -> None:
    words, dtypes = draw.pick([("Equal Greater GreaterOrEqual Less LessOrEqual", NUMBERS),
                               ("And Or Xor", ["bool"]),
                               ("BitwiseAnd BitwiseOr BitwiseXor", INTEGERS)])
    x = draw.operand(dtypes, is_exact=True, has_specials=True)
    draw.apply(draw.word(words), [x, draw.partner(x)])


@recipe
def where(draw: Draw) -> None:
    x = draw.operand(NUMBERS, has_specials=True)
    draw.apply("Where", [draw.partner(x, "bool"), x, draw.partner(x)])


@recipe
def clip(draw: Draw) -> None:
    x = draw.operand(NUMBERS)
    draw.apply("Clip", [x, draw.fresh([], x.dtype, -2, 0) if draw.flip() else None,
                        draw.fresh([], x.dtype, 0, 2)])


@recipe
def cast(draw: Draw) -> None:
    x = draw.operand(ANY, is_exact=True)
    dtype = np.dtype(draw.pick(ANY))
    if x.dtype in FLOATS and dtype.kind in "iu":  # Out of range, the result is undefined.
        x = draw.apply("Clip", [x, draw.constant(0 if dtype.kind == "u" else -99, x.dtype),
                                draw.constant(99, x.dtype)])
    draw.apply("Cast", [x], to=helper.np_dtype_to_tensor_dtype(dtype))


@recipe
def reduce(draw: Draw) -> None:
    op = "Reduce" + draw.word("L1 L2 LogSumExp Max Mean Min Prod Sum Sum SumSquare")
    takes_integers = op in ("ReduceMax", "ReduceMin", "ReduceSum")
    x = draw.operand(FLOATS + ["int32", "int64"] * takes_integers, RANKED)
    axes = draw.axes(x.rank)
    if op == "ReduceSum" or draw.opset >= 18:
        draw.apply(op, [x, draw.constant(axes)], rounds=True, keepdims=draw.flip())
    else:
        draw.apply(op, [x], rounds=True, axes=axes, keepdims=draw.flip())


@recipe
def running_sum(draw: Draw) -> None:
    x = draw.operand(NUMBERS, RANKED)
    draw.apply("CumSum", [x, draw.constant(draw.axis(x.rank))], rounds=True,
               exclusive=draw.flip(), reverse=draw.flip())


@recipe
def order(draw: Draw) -> None:
    x = draw.operand(NUMBERS, RANKED, is_exact=True)
    axis = draw.axis(x.rank)
    if draw.flip():
        draw.apply(draw.word("ArgMax ArgMin"), [x], axis=axis, keepdims=draw.flip(),
                   select_last_index=draw.flip())
    elif draw.one_in(4):
        draw.apply("Hardmax", [x], axis=axis)
    else:
        draw.apply("TopK", [x, draw.constant([draw.between(1, x.shape[axis])])], outputs=2,
                   axis=axis, largest=draw.flip())


@recipe
def select(draw: Draw) -> None:
    x = draw.operand(ANY, RANKED, is_exact=True)
    axis = draw.axis(x.rank)
    op = draw.word("Compress NonZero Unique")
    if op == "Compress":
        draw.apply(op, [x, draw.fresh([x.shape[axis]], "bool")], axis=axis)
    else:
        draw.apply(op, [x], outputs=4 if op == "Unique" else 1)


@recipe
def transpose(draw: Draw) -> None:
    x = draw.operand(ANY, RANKED, has_specials=True)
    draw.apply("Transpose", [x], perm=draw.shuffled(x.rank))


@recipe
def reshape(draw: Draw) -> None:
    x = draw.operand(ANY, RANKED)
    cut = draw.between(0, x.rank)
    op = draw.word("Flatten Reshape Shape Squeeze Unsqueeze")
    if op == "Flatten":
        draw.apply(op, [x], axis=cut)
    elif op == "Reshape":
        sizes = [0] * cut if draw.flip() else [math.prod(x.shape[cut:])]
        draw.apply(op, [x, draw.constant([*sizes, -1])])
    elif op == "Shape":  # As exporters write a reshape that follows the batch.
        batch = draw.apply("Slice", [draw.apply(op, [x]), draw.constant([0]), draw.constant([cut])])
        draw.apply("Reshape", [x, draw.apply("Concat", [batch, draw.constant([-1])], axis=0)])
    else:
        draw.apply(op, [x, draw.constant([draw.axis(x.rank)])])


@recipe
def repeat(draw: Draw) -> None:
    x = draw.operand(ANY, RANKED)
    if draw.flip():
        draw.apply("Tile", [x, draw.constant([draw.between(1, 3) for _ in x.shape])])
    else:
        draw.apply("Expand", [x, draw.constant([2] * draw.flip() + draw.partner(x).shape)])


@recipe
def slices(draw: Draw) -> None:
    x = draw.operand(ANY, RANKED, has_specials=True)
    axes = draw.axes(x.rank)
    starts, ends = ([draw.between(-x.shape[axis] - 2, x.shape[axis] + 2) for axis in axes]
                    for _ in range(2))
    steps = [draw.pick([1, 1, 2, 3]) * (1 if start % 99 <= end % 99 else -1)
             for start, end in zip(starts, ends)]
    draw.apply("Slice", [x, *map(draw.constant, [starts, ends, axes, steps])])


@recipe
def split_or_join(draw: Draw) -> None:
    x = draw.operand(ANY, RANKED, has_specials=True)
    axis = draw.axis(x.rank)
    if draw.flip():
        first = draw.between(0, x.shape[axis])
        sizes = draw.constant([first, x.shape[axis] - first])
        draw.apply("Split", [x, sizes], outputs=2, axis=axis)
        return
    shape = x.shape
    shape[axis] = draw.size()
    parts = [x, draw.fresh(shape, x.dtype), x][:draw.between(2, 3)]
    draw.apply("Concat", parts, axis=axis)


@recipe
def pad(draw: Draw) -> None:
    x = draw.operand(NUMBERS, RANKED)
    mode = draw.word("constant constant reflect edge wrap")
    pads = [draw.between(0, min(size - 1, 3)) * draw.flip() for size in x.shape * 2]
    fill = [draw.fresh([], x.dtype)] if mode == "constant" else []
    draw.apply("Pad", [x, draw.constant(pads), *fill], mode=mode)


@recipe
def gather(draw: Draw) -> None:
    x = draw.operand(ANY, RANKED)
    op = draw.word("Gather GatherElements GatherND")
    axis = 0 if op == "GatherND" else draw.axis(x.rank)
    shape = [draw.size() for _ in range(draw.between(0, 2))]
    if op == "GatherElements":
        shape = x.shape
        shape[axis] = draw.size()
    if op == "GatherND":
        draw.apply(op, [x, draw.fresh([*shape, 1], "int64", -x.shape[0], x.shape[0] - 1)])
    else:
        draw.apply(op, [x, draw.fresh(shape, draw.word("int32 int64"), -x.shape[axis],
                                      x.shape[axis] - 1)], axis=axis)


@recipe
def scatter(draw: Draw) -> None:
    x = draw.operand(F32 + ["int32"], RANKED)
    reduction = draw.word("add mul max min")
    if draw.flip():
        rows = draw.fresh([draw.between(1, 5), 1], "int64", 0, x.shape[0] - 1)
        updates = draw.fresh([rows.shape[0], *x.shape[1:]], x.dtype)
        draw.apply("ScatterND", [x, rows, updates], rounds=True, reduction=reduction)
        return
    axis = draw.axis(x.rank)
    shape = x.shape
    shape[axis] = draw.between(1, 4)
    draw.apply("ScatterElements", [x, draw.fresh(shape, "int64", -x.shape[axis], x.shape[axis] - 1),
                                   draw.fresh(shape, x.dtype)],
               rounds=True, axis=axis, reduction=reduction)


@recipe
def triangle(draw: Draw) -> None:
    draw.apply("Trilu", [draw.operand(NUMBERS, range(2, 5)), draw.fresh([], "int64")],
               upper=draw.flip())


@recipe
def one_hot(draw: Draw) -> None:
    indices = draw.operand(["int64"], range(1, 4))
    draw.apply("OneHot", [indices, draw.constant(draw.size()), draw.fresh([2], "float32")],
               axis=draw.axis(indices.rank + 1))
