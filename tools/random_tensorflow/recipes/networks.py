"""Convolution, pooling, normalisation, losses and recurrent cells."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from ..drawing import F32, FLOATS, NUMBERS, WIDE_FLOATS, Draw
from ..program import Rounding, Step, Tensor, Value
from .registry import LARGEST, NONE, POSITIONS, op, recipe, require


def image(d: Draw, dtypes: list[str], axes: int = 2) -> Value:
    if d.one_in(12):
        return d.shaped(d.pick(dtypes), [0, *d.shape(axes + 1, axes + 1, least=1)])
    return d.tensor(dtypes, axes + 2, axes + 2, least=1)


def per_axis(d: Draw, axes: int, choices: list[int]) -> list[int]:
    return [1, *(d.pick(choices) for _ in range(axes)), 1]


def strides_for(d: Draw, axes: int) -> list[int]:
    # In three dimensions, TensorFlow's own kernels crop if a stride is two more than the window.
    return per_axis(d, axes, [1, 1, 2, 3] if axes == 2 else [1, 2])


def dilated(window: list[int], dilations: list[int]) -> list[int]:
    return [(size - 1) * dilation + 1 for size, dilation in zip(window, dilations)]


def padding(d: Draw, x: Value, spans: list[int], strides: list[int],
            explicit: bool) -> dict[str, Any]:
    # TensorFlow refuses a result of negative size only if it knows the shapes in advance.
    if any(size + stride < span for size, stride, span in zip(x.shape, strides, spans)):
        return dict(padding="SAME")
    if explicit and d.one_in(4):
        widths = [0, 0, *(d.between(0, 2) for _ in range(4)), 0, 0]
        return dict(padding="EXPLICIT", explicit_paddings=widths)
    return dict(padding=d.word("SAME VALID"))


def in_either_layout(d: Draw, name: str, x: Value, *rest: Value, rounding: Rounding,
                     **attributes: Any) -> Step:
    """On a CPU, TensorFlow runs these only with the channels last."""
    last = op(d, name, x, *rest, rounding=rounding, **attributes)
    if not d.one_in(3):
        return last
    order = [0, x.rank - 1, *range(1, x.rank - 1)]
    moved = {key: np.reshape(value, [x.rank, -1])[order].flatten().tolist()
             if isinstance(value, list) else value for key, value in attributes.items()}
    step = op(d, name, x, *rest, rounding=rounding,
              data_format="NCHW" if x.rank == 4 else "NCDHW", **moved)
    first = step.build

    def build(images: Tensor, *others: Tensor) -> Tensor:
        return tf.transpose(first(tf.transpose(images, order), *others)[0], np.argsort(order))

    step.build, step.equivalent = build, last.build
    return step


@recipe(6)
def convolution(d: Draw) -> Step:
    name = d.word("Conv2D Conv2D Conv2D DepthwiseConv2dNative DepthwiseConv2dNative Conv3D")
    axes = 3 if name == "Conv3D" else 2
    x = image(d, FLOATS, axes)
    strides = strides_for(d, axes)
    dilations = per_axis(d, axes, [1, 1, 1, 2] if name == "Conv2D" else [1])
    channels, filters = x.shape[-1], d.size(1)
    if name == "DepthwiseConv2dNative":
        strides[2], filters = strides[1], d.between(1, 3)
    elif name == "Conv2D" and channels % 2 == 0 and d.one_in(3):
        channels, filters = channels // 2, filters * 2
    window = per_axis(d, axes, [1, 2, 3])
    kernel = d.shaped(x.dtype, [*window[1:-1], channels, filters])
    pads = padding(d, x, dilated(window, dilations), strides, explicit=axes == 2)
    return in_either_layout(d, name, x, kernel, strides=strides, dilations=dilations,
                            rounding=LARGEST, **pads)


@recipe(4)
def pooling(d: Draw) -> Step:
    name = d.word("MaxPool MaxPool AvgPool AvgPool MaxPool3D AvgPool3D MaxPoolV2 MaxPoolWithArgmax")
    axes = 3 if name.endswith("3D") else 2
    x = image(d, FLOATS, axes)
    if name == "MaxPool3D":  # TensorFlow's kernels differ in which of a tie get the gradient.
        x = d.leaf(np.reshape(d.shuffled(x.array.size), x.shape).astype("float32") / x.array.size)
    window, strides = per_axis(d, axes, [1, 2, 2, 3, 4]), strides_for(d, axes)
    pads = padding(d, x, window, strides, explicit=name == "MaxPool")
    if name == "MaxPoolV2":
        return op(d, name, x, window, strides, **pads)
    if name == "MaxPoolWithArgmax":
        return op(d, name, x, ksize=window, strides=strides, include_batch_in_index=d.flip(),
                  **pads)
    return in_either_layout(d, name, x, ksize=window, strides=strides,
                            rounding=LARGEST if name.startswith("Avg") else NONE, **pads)


@recipe(3)
def patches(d: Draw) -> Step:
    name = d.word("ExtractImagePatches ExtractVolumePatches Dilation2D FusedPadConv2D "
                  "FusedResizeAndPadConv2D")
    axes = 3 if "Volume" in name else 2
    x = image(d, NUMBERS if name.startswith("Extract") else WIDE_FLOATS, axes)
    if name.startswith("Fused"):
        x = d.shaped(x.dtype, [1, *x.shape[1:]])
    window, rates = per_axis(d, axes, [1, 2, 3]), per_axis(d, axes, [1, 1, 2])
    # TensorFlow's fused ops give what their parts do only for one image, and for such strides.
    strides = (strides_for(d, axes) if not name.startswith("Fused")
               else per_axis(d, axes, [d.between(1, min(window[1:3]))]))
    common = padding(d, x, dilated(window, rates), strides, explicit=False)
    common.update(strides=strides)
    if name == "ExtractImagePatches":
        return op(d, name, x, ksizes=window, rates=rates, **common)
    if name == "ExtractVolumePatches":
        return op(d, name, x, ksizes=window, **common)
    if name == "Dilation2D":
        return op(d, name, x, d.shaped(x.dtype, [*window[1:3], x.shape[3]]), rates=rates,
                  rounding=LARGEST, **common)
    kernel = d.shaped(x.dtype, [*window[1:3], x.shape[3], d.size(1)])
    widths = [[0, 0], *d.indices([2, 2], 2).tolist(), [0, 0]]
    common.update(mode=d.word("REFLECT SYMMETRIC"),
                  rounding=LARGEST if name == "FusedPadConv2D" else POSITIONS)
    if name == "FusedPadConv2D":
        return op(d, name, x, widths, kernel, **common)
    return op(d, name, x, d.shape(2, 2, least=2), widths, kernel, resize_align_corners=d.flip(),
              **common)


@recipe(2)
def bias(d: Draw) -> Step:
    name, layout = d.word("BiasAdd BiasAdd BiasAddV1 BiasAddGrad"), d.word("NHWC NCHW")
    x = d.tensor(NUMBERS, 2, 5)
    if name == "BiasAddGrad":
        return op(d, name, x, data_format=layout, rounding=LARGEST)
    if name == "BiasAddV1":
        return op(d, name, x, d.shaped(x.dtype, x.shape[-1:]), rounding=LARGEST)
    return op(d, name, x, d.shaped(x.dtype, [x.shape[1 if layout == "NCHW" else -1]]),
              data_format=layout, rounding=LARGEST)


@recipe(3)
def batch_norm(d: Draw) -> Step:
    version, training = d.pick(["", "V2", "V3", "V3"]), d.flip()
    x = d.tensor(F32 * 4 + ["float16"], 4, 5 if version == "V3" else 4, least=1)
    layout = d.word("NHWC NCHW" if x.rank == 4 else "NDHWC NCDHW")
    channels = [x.shape[layout.index("C")]]
    scale, offset, mean = (d.shaped("float32", channels) for _ in range(3))
    return op(d, "FusedBatchNorm" + version, x, scale, offset, mean, d.uniform(channels, 0.2, 2),
              epsilon=d.pick([0.1, 0.01]), exponential_avg_factor=d.pick([1.0, 0.25]),
              data_format=layout, is_training=training, results=3 if training else 1,
              rounding=LARGEST)


@recipe()
def local_response(d: Draw) -> Step:
    return op(d, "LRN", image(d, F32), depth_radius=d.between(0, 4), bias=d.pick([1.0, 2.0]),
              alpha=d.pick([1.0, 0.1]), beta=d.pick([0.5, 0.75, 1.0]), rounding=LARGEST)


@recipe(4)
def softmax(d: Draw) -> Step:
    name = d.word("Softmax LogSoftmax SoftmaxCrossEntropyWithLogits "
                  "SparseSoftmaxCrossEntropyWithLogits")
    if name.endswith("Softmax"):
        x = d.tensor(FLOATS, 1)
        if d.one_in(4):  # A mask.
            x = d.leaf(np.where(d.array("bool", x.shape), x.array, -np.inf).astype(x.dtype))
        return op(d, name, x, rounding=LARGEST)
    x = d.tensor(FLOATS, 2, 2)
    if name.startswith("Sparse"):
        return op(d, name, x, d.indices(x.shape[:1], x.shape[1]), rounding=LARGEST)
    labels = d.uniform([1 if d.one_in(5) else size for size in x.shape], 0, 1, x.dtype)
    return op(d, name, x, labels, rounding=LARGEST)


@recipe(2)
def recurrent(d: Draw) -> Step:
    name = d.word("LSTMBlockCell GRUBlockCell BlockLSTM BlockLSTMV2")
    steps, batch, inputs, units = d.shape(4, 4, least=1)
    require(steps < 7)

    def f32(*shape: int) -> Value:
        return d.shaped("float32", shape)

    def weights(gates: int) -> Value:
        return d.leaf(d.uniform([inputs + units, gates * units], -0.5, 0.5))

    if name == "GRUBlockCell":
        return op(d, name, f32(batch, inputs), f32(batch, units), weights(2), weights(1),
                  f32(2 * units), f32(units), rounding=LARGEST)
    rest = [f32(batch, units), f32(batch, units), weights(4), f32(units), f32(units), f32(units),
            f32(4 * units)]
    attributes: dict[str, Any] = dict(cell_clip=d.pick([-1.0, 0.0, 0.7]), use_peephole=d.flip())
    if name != "BlockLSTMV2":
        attributes.update(forget_bias=d.pick([0.0, 1.0]))
    if name == "LSTMBlockCell":
        return op(d, name, f32(batch, inputs), *rest, rounding=LARGEST, **attributes)
    return op(d, name, np.int64(steps), f32(steps, batch, inputs), *rest, rounding=LARGEST,
              **attributes)


@recipe()
def greedy_decoder(d: Draw) -> Step:
    x = d.tensor(WIDE_FLOATS, 3, 3, least=1)
    lengths = d.indices(x.shape[1:2], x.shape[0] + 1).astype("int32")
    return op(d, "CTCGreedyDecoder", x, lengths, merge_repeated=d.flip(),
              blank_index=d.axis(x.shape[2]), rounding=LARGEST)
