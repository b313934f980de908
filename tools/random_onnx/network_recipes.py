"""Layers, their quantised forms, and control flow."""

from typing import Any

from onnx import TensorProto, helper

from tools.random_graphs import Rejected
from .drawing import BYTES, F32, FLOATS, Draw, recipe
from .graph import Proto, Value

IMAGES = [3, 4, 4, 4, 5]


def weights(draw: Draw, shape: list[int], dtype: str = "float32") -> Value:
    limit = 255 if dtype in BYTES else 1
    return draw.fresh(shape, dtype, -limit, limit)


def window(draw: Draw, x: Value) -> dict[str, Any]:
    sizes = [draw.between(1, min(size + 1, 5)) for size in x.shape[2:]]
    return {"kernel_shape": sizes, "strides": [draw.pick([1, 1, 2, 3]) for _ in sizes],
            "pads": [draw.between(0, size // 2) for size in sizes * 2]}


@recipe
def matmul(draw: Draw) -> None:
    x = draw.operand(FLOATS + ["int32", "int64"], range(1, 5))
    batch = [size if draw.flip() else 1 for size in x.shape[:-2]] * draw.flip()
    shape = [x.shape[-1]] if draw.one_in(8) else [*batch, x.shape[-1], draw.size()]
    draw.apply("MatMul", [x, weights(draw, shape, x.dtype)], rounds=True)


@recipe
def gemm(draw: Draw) -> None:
    x = draw.operand(FLOATS, [2])
    turns_a, turns_b, columns = draw.flip(), draw.flip(), draw.size()
    shape = [x.shape[1 - turns_a], columns][::1 - 2 * turns_b]
    draw.apply("Gemm", [x, weights(draw, shape, x.dtype), weights(draw, [columns], x.dtype)],
               rounds=True, transA=turns_a, transB=turns_b, alpha=draw.pick([1.0, 0.5]),
               beta=draw.pick([1.0, -2.0]))


@recipe
def einsum(draw: Draw) -> None:
    x = draw.operand(F32, range(1, 5))
    sizes = dict(zip("abcd", x.shape)) | {"z": draw.size()}
    right = [letter for letter in sizes if draw.flip()]
    letters = sorted({*"abcd"[:x.rank], *right})
    result = [letters[i] for i in draw.shuffled(len(letters)) if draw.flip()]
    draw.apply("Einsum", [x, weights(draw, [sizes[letter] for letter in right])], rounds=True,
               equation=f"{'abcd'[:x.rank]},{''.join(right)}->{''.join(result)}")


@recipe
def convolution(draw: Draw) -> None:
    x = draw.operand(F32, IMAGES)
    options = window(draw, x)
    groups = draw.pick([count for count in (1, 1, 2, x.shape[1]) if x.shape[1] % count == 0])
    outputs = groups * (draw.size() if groups == 1 else draw.between(1, 3))
    op = draw.word("Conv Conv ConvTranspose")
    channels = [outputs, x.shape[1] // groups] if op == "Conv" else [x.shape[1], outputs // groups]
    bias = [weights(draw, [outputs])] * draw.flip()
    draw.apply(op, [x, weights(draw, channels + options["kernel_shape"]), *bias], rounds=True,
               group=groups, dilations=[draw.pick([1, 1, 2]) for _ in x.shape[2:]], **options)


@recipe
def pool(draw: Draw) -> None:
    x = draw.operand(F32, IMAGES)
    op = draw.word("AveragePool GlobalAveragePool GlobalMaxPool LpPool MaxPool")
    options: dict[str, Any] = {}
    if not op.startswith("Global"):
        options = window(draw, x) | {"ceil_mode": draw.flip()}
    if op == "AveragePool":
        options["count_include_pad"] = draw.flip()
    draw.apply(op, [x], "Max" not in op, **options)


@recipe
def normalize(draw: Draw) -> None:
    x = draw.operand(F32, range(2, 5))
    op = draw.word("BatchNormalization InstanceNormalization LayerNormalization LogSoftmax "
                   "RMSNormalization Softmax")
    axis = draw.axis(x.rank)
    if op.endswith("Softmax"):
        draw.apply(op, [x], rounds=True, axis=axis)
    elif op in ("LayerNormalization", "RMSNormalization"):
        draw.apply(op, [x, weights(draw, x.shape[axis:])], rounds=True, axis=axis, epsilon=0.1)
    else:
        count = 4 if op == "BatchNormalization" else 2
        draw.apply(op, [x, *(draw.fresh(x.shape[1:2], x.dtype, 0.5, 2) for _ in range(count))],
                   rounds=True, epsilon=0.1)


@recipe
def attention(draw: Draw) -> None:
    heads, size = draw.between(1, 3), draw.pick([8, 16, 32])
    count, length = draw.size(), draw.size() * draw.pick([1, 5])
    queries = weights(draw, [1, heads, count, size])
    keys = draw.apply("Transpose", [weights(draw, [1, heads, length, size])], perm=[0, 1, 3, 2])
    scores = draw.apply("MatMul", [queries, keys], rounds=True)
    if draw.flip():
        scores = draw.apply("Add", [scores, draw.partner(scores)], rounds=True)
    shares = draw.apply("Softmax", [scores], rounds=True)
    draw.apply("MatMul", [shares, weights(draw, [1, heads, length, size])], rounds=True)


@recipe
def recurrent(draw: Draw) -> None:
    x = draw.operand(F32, [3])
    op, gates = draw.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    units = draw.size()
    shapes = [[1, gates * units, x.shape[2]], [1, gates * units, units], [1, 2 * gates * units]]
    draw.apply(op, [x, *(draw.fresh(shape, x.dtype, -0.2, 0.2) for shape in shapes)], rounds=True,
               outputs=2, hidden_size=units)


@recipe
def resample(draw: Draw) -> None:
    x = draw.operand(F32, [4])
    op = draw.word("DepthToSpace GridSample Resize Resize SpaceToDepth")
    if op in ("Resize", "GridSample") and x.shape[0] * x.shape[1] > 4:
        raise Rejected("the reference evaluator would take minutes")
    if op == "Resize":
        sizes = draw.constant([*x.shape[:2], draw.between(1, 9), draw.between(1, 9)])
        draw.apply(op, [x, None, None, sizes], rounds=True, mode=draw.word("linear cubic"),
                   coordinate_transformation_mode=draw.word("half_pixel align_corners asymmetric"))
    elif op == "GridSample":
        grid = draw.fresh([x.shape[0], draw.between(1, 4), 3, 2], x.dtype, -1.3, 1.3)
        draw.apply(op, [x, grid], rounds=True, align_corners=draw.flip(),
                   padding_mode=draw.word("zeros border reflection"))
    else:
        draw.apply(op, [x], blocksize=2)


def dequantized(draw: Draw, codes: Value) -> Value:
    """Scales are powers of two, so that the products of these are exact in any order."""
    scale = draw.constant(2.0 ** draw.between(-7, -5), "float32")
    zero_point = draw.constant(weights(draw, [], codes.dtype).array, codes.dtype)
    return draw.apply("DequantizeLinear", [codes, scale, zero_point])


def quantize(draw: Draw, x: Value, scale: float) -> None:
    dtype = draw.pick(BYTES)
    zero_point = draw.constant(weights(draw, [], dtype).array, dtype)
    draw.apply("QuantizeLinear", [x, draw.constant(scale, "float32"), zero_point])


@recipe
def rounding_to_bytes(draw: Draw) -> None:
    quantize(draw, draw.operand(F32, is_exact=True), draw.pick([0.02, 0.1, 0.5, 1]))


@recipe
def quantized_layer(draw: Draw) -> None:
    op = draw.word("Conv MatMul")
    ranks = [4] if op == "Conv" else [2, 3]
    x = draw.operand(BYTES, ranks) if draw.flip() else weights(
        draw, [draw.size() for _ in range(ranks[0])], draw.pick(BYTES))
    options = window(draw, x) if op == "Conv" else {}
    shape = ([draw.size(), x.shape[1], *options["kernel_shape"]] if options
             else [x.shape[-1], draw.size()])
    codes = weights(draw, shape, draw.pick(BYTES))
    if draw.one_in(3):
        zero_points = [weights(draw, [], value.dtype) for value in (x, codes)]
        draw.apply(op + "Integer", [x, codes, *zero_points], **options)
        return
    y = draw.apply(op, [dequantized(draw, x), dequantized(draw, codes)], **options)
    quantize(draw, draw.apply("Relu", [y]) if draw.flip() else y, 2.0 ** draw.between(-4, 0))


def subgraph(nodes: list[Proto], inputs: dict[str, int], outputs: dict[str, int]) -> Proto:
    def declared(types: dict[str, int]) -> list[Proto]:
        return [helper.make_tensor_value_info(name, element, None if element == TensorProto.FLOAT
                                              else []) for name, element in types.items()]
    return helper.make_graph(nodes, "body", declared(inputs), declared(outputs))


@recipe
def branch(draw: Draw) -> None:
    x = draw.operand(F32)

    def body() -> Proto:
        result = draw.name()
        node = helper.make_node(draw.word("Add Mul Sub"), [x.name, x.name], [result])
        return subgraph([node], {}, {result: TensorProto.FLOAT})

    draw.apply("If", [draw.fresh([], "bool")], rounds=True, captures=[x], then_branch=body(),
               else_branch=body())


@recipe
def loop(draw: Draw) -> None:
    x = draw.operand(F32, range(1, 4))
    turn, before, after, state, row, total, result, stacked = (draw.name() for _ in range(8))
    is_scan = draw.flip()
    nodes = [helper.make_node("Add", [state, row if is_scan else x.name], [total]),
             helper.make_node(draw.word("Tanh Relu Neg"), [total], [result]),
             helper.make_node("Abs", [result], [stacked])]
    floats = dict.fromkeys([result, stacked], TensorProto.FLOAT)
    if is_scan:
        body = subgraph(nodes, dict.fromkeys([state, row], TensorProto.FLOAT), floats)
        draw.apply("Scan", [draw.fresh(x.shape[1:], x.dtype), x], rounds=True, outputs=2,
                   body=body, num_scan_inputs=1)
        return
    body = subgraph([*nodes, helper.make_node("Identity", [before], [after])],
                    {turn: TensorProto.INT64, before: TensorProto.BOOL, state: TensorProto.FLOAT},
                    {after: TensorProto.BOOL} | floats)
    draw.apply("Loop", [draw.fresh([], "int64", 1, 4), draw.constant(True, "bool"),
                        draw.fresh(x.shape, x.dtype)], rounds=True, outputs=2, captures=[x],
               body=body)
