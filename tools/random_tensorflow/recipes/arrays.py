"""Ops that make, reshape, slice and join tensors."""

import math
from typing import Any

import numpy as np

from ..drawing import ANY, FLOATS, INDICES, NUMBERS, WIDE_FLOATS, Draw
from ..program import Step, Value
from .registry import LARGEST, op, recipe, require


def anything(d: Draw, low: int = 0, high: int = 4) -> Value:
    return d.tensor(ANY, low, high, wild=True)


def strided_slice(d: Draw, shape: list[int]) -> tuple[list[Any], dict[str, Any], list[int]]:
    """The begin, end and strides, the masks, and the shape of the result."""
    specs: list[Any] = []
    for size in shape[:d.between(0, len(shape))]:
        start, stop = (None if d.one_in(3) else d.between(-size - 2, size + 2) for _ in range(2))
        is_index = size > 0 and d.one_in(4)
        specs.append(d.axis(size) if is_index else slice(start, stop, d.pick([1, 1, 2, 3, -1, -2])))
    for extra in (None, None, ...):
        if d.one_in(4):
            specs.insert(d.between(0, len(specs)), extra)
    try:
        result = list(np.empty(shape)[tuple(specs)].shape)
    except IndexError:
        require(False)

    def mask(flags: list[bool]) -> int:
        return sum(flag << bit for bit, flag in enumerate(flags))

    slices = [spec if isinstance(spec, slice) else slice(spec or 0, (spec or 0) + 1, 1)
              if spec is not ... else slice(0, 0, 1) for spec in specs]
    bounds = d.integers([[each.start or 0 for each in slices], [each.stop or 0 for each in slices],
                         [each.step for each in slices]])
    return list(bounds), dict(
        begin_mask=mask([each.start is None for each in slices]),
        end_mask=mask([each.stop is None for each in slices]),
        ellipsis_mask=mask([spec is ... for spec in specs]),
        new_axis_mask=mask([spec is None for spec in specs]),
        shrink_axis_mask=mask([isinstance(spec, int) for spec in specs])), result


@recipe(2)
def handing_on(d: Draw) -> Step:
    name = d.word("Identity Snapshot StopGradient DeepCopy GuaranteeConst PreventGradient "
                  "ZerosLike OnesLike IdentityN EnsureShape PlaceholderWithDefault CheckNumerics")
    x = anything(d)
    if name == "IdentityN":
        return op(d, name, [x, anything(d)])
    if name == "CheckNumerics":
        return op(d, name + d.pick(["", "V2"]), d.tensor(FLOATS), message="checked")
    if name in ("EnsureShape", "PlaceholderWithDefault"):
        return op(d, name, x, shape=[None if d.flip() else size for size in x.shape])
    return op(d, name, x)


@recipe()
def measuring(d: Draw) -> Step:
    name, x = d.word("Shape ShapeN Size Rank BroadcastArgs BroadcastGradientArgs"), anything(d)
    if name.startswith("Broadcast"):
        dtype = d.pick(INDICES)
        return op(d, name, np.array(x.shape, dtype), np.array(d.broadcastable(x.shape), dtype))
    if name == "Rank":
        return op(d, name, x)
    return op(d, name, [x, d.tensor([x.dtype])] if name == "ShapeN" else x,
              out_type=d.pick(INDICES))


@recipe(2)
def making(d: Draw) -> Step:
    name = d.word("Fill Empty Range LinSpace InvertPermutation")
    if name == "Fill":
        return op(d, name, d.integers(d.shape()), anything(d, 0, 0))
    if name == "Empty":
        return op(d, name, d.shape(), dtype=d.pick(ANY), init=True)
    if name == "InvertPermutation":
        return op(d, name, d.integers(d.shuffled(d.size())))
    if name == "LinSpace":
        ends = d.array(d.pick(WIDE_FLOATS), [2])
        return op(d, name, *ends, d.integers(d.size(1)), rounding=LARGEST)
    start, limit, delta = d.array(d.pick(WIDE_FLOATS + INDICES), [3])
    require(abs(delta) > 0.05)
    return op(d, name, start, limit, delta if (limit > start) == (delta > 0) else -delta,
              rounding=LARGEST)


@recipe(3)
def reshape(d: Draw) -> Step:
    x = anything(d)
    sizes = [x.shape[axis] for axis in d.shuffled(x.rank)] + [1] * d.between(0, 1)
    joined = d.between(0, len(sizes))
    sizes = [math.prod(sizes[:joined]), *sizes[joined:]]
    if d.flip():
        sizes[d.axis(len(sizes))] = -1
    return op(d, "Reshape", x, d.integers(sizes))


@recipe(2)
def unit_axes(d: Draw) -> Step:
    x = anything(d)
    if d.flip():
        return op(d, "ExpandDims", x, d.integers(d.axis(x.rank + 1)))
    return op(d, "Squeeze", x, axis=[axis for axis in d.axes(x.rank) if x.shape[axis] == 1])


@recipe(2)
def transpose(d: Draw) -> Step:
    x = anything(d, 0, 5)
    if d.one_in(3):
        return op(d, "ConjugateTranspose", x, d.integers(d.shuffled(x.rank)))
    order = [axis - x.rank * d.one_in(8) for axis in d.shuffled(x.rank)]
    # TensorFlow scrambles a vector whose axis is counted from the end.
    return op(d, "Transpose", x, d.integers(order if x.rank != 1 else [0]))


@recipe(2)
def repeat(d: Draw) -> Step:
    x = anything(d)
    if d.flip():
        return op(d, "Tile", x, d.integers([d.pick([0, 1, 1, 1, 1, 2, 2, 3]) for _ in x.shape]))
    sizes = d.shape(0, 1) + [d.size() if size == 1 else size for size in x.shape]
    return op(d, "BroadcastTo", x, d.integers(sizes))


@recipe(2)
def concat(d: Draw) -> Step:
    x = anything(d, 1)
    axis = d.axis(x.rank)
    parts = [x]
    for _ in range(d.between(1, 3)):
        shape = x.shape
        shape[axis] = d.size()
        parts.insert(d.between(0, 1), d.shaped(x.dtype, shape, wild=True))
    if d.one_in(4):
        return op(d, "Concat", axis, parts)
    return op(d, "ConcatV2", parts, d.integers(axis))


@recipe(3)
def pack_or_split(d: Draw) -> Step:
    name = d.word("Pack Unpack Split SplitV")
    if name == "Pack":
        x = anything(d)
        parts = [x, *(d.like(x) for _ in range(d.between(0, 3)))]
        return op(d, name, parts, axis=d.axis(x.rank + 1))
    x = anything(d, 1)
    axis = d.axis(x.rank)
    size = x.shape[axis]
    if name == "Unpack":
        require(0 < size < 6)
        return op(d, name, x, num=size, axis=axis)
    if name == "Split":
        return op(d, name, axis, x, num_split=d.pick([n for n in (1, 2, 3, 4) if size % n == 0]))
    cuts = sorted(d.between(0, size) for _ in range(d.between(0, 3)))
    sizes = np.diff([0, *cuts, size])
    if d.flip():
        sizes[d.axis(len(sizes))] = -1
    return op(d, name, x, d.integers(sizes), axis, num_split=len(sizes))


@recipe()
def plain_slice(d: Draw) -> Step:
    x = anything(d)
    begin = [d.between(0, size) // 2 for size in x.shape]
    sizes = [d.between(-1, size - start) for size, start in zip(x.shape, begin)]
    return op(d, "Slice", x, *d.integers([begin, sizes]))


@recipe(4)
def strided(d: Draw) -> Step:
    x = anything(d)
    bounds, masks, shape = strided_slice(d, x.shape)
    if d.flip():
        return op(d, "StridedSlice", x, *bounds, **masks)
    if d.flip():
        return op(d, "StridedSliceGrad", np.array(x.shape, bounds[0].dtype), *bounds,
                  d.shaped(x.dtype, shape), **masks)
    part = d.shaped(x.dtype, [1 if d.one_in(6) else size for size in shape[d.one_in(6):]])
    return op(d, "TensorStridedSliceUpdate", x, *bounds, part, **masks)


@recipe(3)
def pad(d: Draw) -> Step:
    name, x = d.word("Pad PadV2 MirrorPad MirrorPadGrad"), anything(d)
    widths = d.indices([x.rank, 2], 3)
    if name == "Pad":
        return op(d, name, x, widths)
    if name == "PadV2":
        return op(d, name, x, widths, d.shaped(x.dtype, [], wild=True))
    mode = d.word("REFLECT SYMMETRIC")
    most = np.maximum(np.array(x.shape, int).reshape(-1, 1) - (mode == "REFLECT"), 0)
    widths = d.integers(np.minimum(widths, most))
    if name == "MirrorPad":
        return op(d, name, x, widths, mode=mode)
    padded = d.shaped(d.pick(NUMBERS), list(x.shape + widths.sum(axis=1)))
    return op(d, name, padded, widths, mode=mode, rounding=LARGEST)


@recipe(3)
def reorder(d: Draw) -> Step:
    name, x = d.word("Reverse ReverseV2 ReverseSequence Roll"), anything(d, 1)
    if name == "Reverse":
        return op(d, name, x, d.array("bool", [x.rank]))
    if name == "ReverseV2":
        return op(d, name, x, d.integers(d.axes(x.rank)))
    if name == "Roll":
        shape = d.shape(0, 1)
        return op(d, name, x, d.indices(shape, 20, -20), d.indices(shape, x.rank, -x.rank))
    require(x.rank > 1)
    batch, sequence = d.shuffled(x.rank)[:2]
    return op(d, name, x, d.indices([x.shape[batch]], x.shape[sequence] + 1), seq_dim=sequence,
              batch_dim=batch)
