"""Gathers, scatters, segments, searches, and ops whose shapes depend on data."""

import math
from typing import Any

import numpy as np

from ..drawing import ANY, FLOATS, INDICES, NUMBERS, REAL, WIDE_FLOATS, Draw
from ..program import Array, Step
from .registry import LARGEST, NONE, op, recipe, require


def positions(d: Draw, shape: list[int], distinct: bool = False) -> tuple[Array, list[int]]:
    """Indices into some leading axes, and the shape of what they select."""
    depth = d.between(1, len(shape))
    count = math.prod(shape[:depth])
    flat = (np.array(d.shuffled(count)[:d.size()], int) if distinct
            else d.indices(d.shape(0, 2), count))
    require(count > 0)
    indices = np.stack(np.unravel_index(flat, shape[:depth]), axis=-1)
    return d.integers(indices), [*flat.shape, *shape[depth:]]


@recipe(3)
def gather(d: Draw) -> Step:
    x = d.tensor(ANY, 1, wild=True)
    if d.one_in(4):
        return op(d, "GatherNd", x, positions(d, x.shape)[0])
    if d.one_in(5):
        return op(d, "Gather", x, d.indices(d.shape(0, 2), x.shape[0]))
    axis = d.axis(x.rank)
    batch = d.between(0, axis % x.rank)
    indices = d.indices(x.shape[:batch] + d.shape(0, 2), x.shape[axis])
    if 0 < batch < indices.ndim and d.one_in(3):
        batch -= indices.ndim
    return op(d, "GatherV2", x, indices, d.integers(axis), batch_dims=batch)


@recipe(3)
def scatter(d: Draw) -> Step:
    name = d.word("ScatterNd Add Sub Max Min Update")
    x = d.tensor(ANY if name == "Update" else REAL, 1)
    indices, shape = positions(d, x.shape, distinct=name == "Update")
    updates = d.shaped(x.dtype, shape)
    if name == "ScatterNd":
        return op(d, name, indices, updates, np.array(x.shape, indices.dtype), rounding=LARGEST)
    return op(d, "TensorScatter" + name, x, indices, updates,
              rounding=LARGEST if name in ("Add", "Sub") else NONE)


@recipe()
def in_place(d: Draw) -> Step:
    # These overwrite their operand, so it is one that nothing else reads: a copy.
    x = d.tensor(NUMBERS, 1)
    rows = np.array(d.shuffled(x.shape[0])[:d.size()], "int32")
    step = op(d, "Inplace" + d.word("Add Sub Update"), x, rows,
              d.shaped(x.dtype, [len(rows), *x.shape[1:]]), rounding=LARGEST)
    copy, update = op(d, "DeepCopy", x).build, step.build
    step.build = lambda first, *rest: update(*copy(first), *rest)
    return step


@recipe()
def one_hot(d: Draw) -> Step:
    depth, dtype = d.size(), d.pick(ANY)
    indices = d.indices(d.shape(0, 3), depth + 2, -2).astype(d.pick(INDICES + ["uint8", "int8"]))
    return op(d, "OneHot", indices, depth, d.shaped(dtype, [], True), d.shaped(dtype, [], True),
              axis=d.between(-1, indices.ndim))


@recipe(2)
def stitch_or_partition(d: Draw) -> Step:
    x = d.tensor(ANY, 1, wild=True)
    if d.flip():
        count = d.between(1, 3)
        parts = d.indices(x.shape[:d.between(0, x.rank)], count).astype("int32")
        return op(d, "DynamicPartition", x, parts, num_partitions=count)
    # Rows that no index names are left undefined.
    name, rest = d.word("DynamicStitch ParallelDynamicStitch"), d.size()
    order = np.array(d.shuffled(x.shape[0] + rest), "int32")
    indices = [order[:x.shape[0]], order[x.shape[0]:]]
    if name == "DynamicStitch":
        indices.append(d.indices(d.shape(0, 2), len(order)).astype("int32"))
    data = [x, *(d.shaped(x.dtype, [*each.shape, *x.shape[1:]]) for each in indices[1:])]
    return op(d, name, [d.fixed(each) for each in indices], data)


@recipe(3)
def segments(d: Draw) -> Step:
    x, count = d.tensor(NUMBERS, 1), d.size(1)
    kind = d.word("Sum Prod Max Min Mean")
    rounding = NONE if kind in ("Max", "Min") else LARGEST
    if kind == "Mean" or d.flip():
        return op(d, "Segment" + kind, x, np.sort(d.indices(x.shape[:1], count)), rounding=rounding)
    ids = d.indices(x.shape[:d.between(0, x.rank)], count, -1)
    return op(d, "UnsortedSegment" + kind, x, ids, d.integers(count), rounding=rounding)


@recipe(2)
def sparse_segments(d: Draw) -> Step:
    x, length, count = d.tensor(FLOATS, 1, least=1), d.size(), d.size(1)
    name = "SparseSegment" + d.word("Sum Mean SqrtN")
    if length > 0 and d.one_in(3):  # Of no indices, TensorFlow's gradient is uninitialised.
        ids = np.sort(d.indices([length], x.shape[0]))
        return op(d, name + "Grad", x, d.indices([length], count), ids, count, rounding=LARGEST)
    operands = [x, d.indices([length], x.shape[0]), np.sort(d.indices([length], count))]
    if d.flip():
        return op(d, name + "WithNumSegments", *operands, d.integers(count), rounding=LARGEST)
    return op(d, name, *operands, rounding=LARGEST)


@recipe(3)
def selection(d: Draw) -> Step:
    name = d.word("Where Unique UniqueWithCounts UniqueV2 UniqueWithCountsV2 ListDiff")
    if name == "Where":
        return op(d, name, d.tensor(REAL, wild=True))
    if name.endswith("V2"):
        x = d.leaf(d.indices(d.shape(1, 3), 2).astype(d.pick(REAL)))
        axis = [] if x.rank == 1 and d.flip() else [d.axis(x.rank)]
        return op(d, name, x, d.integers(axis), out_idx=d.pick(INDICES))
    x = d.tensor(REAL, 1, 1)
    others = [d.tensor([x.dtype], 1, 1)] if name == "ListDiff" else []
    return op(d, name, x, *others, out_idx=d.pick(INDICES))


@recipe(3)
def searching(d: Draw) -> Step:
    name = d.word("Bucketize LowerBound UpperBound HistogramFixedWidth NthElement UnravelIndex")
    x = d.tensor(WIDE_FLOATS + INDICES, 1)
    if name == "Bucketize":
        return op(d, name, x, boundaries=sorted(d.array("float32", [d.size()]).tolist()))
    if name == "NthElement":
        return op(d, name, x, d.between(0, x.shape[-1] - 1), reverse=d.flip())
    if name == "HistogramFixedWidth":
        limits = np.array([d.between(-4, 0), d.between(1, 4)], x.dtype)
        return op(d, name, x, limits, d.size(1), dtype=d.pick(INDICES))
    if name == "UnravelIndex":
        sizes = d.shape(1, 3, least=1)
        flat = d.indices(d.shape(0, 1), math.prod(sizes))
        return op(d, name, flat, np.array(sizes, flat.dtype))
    x = d.tensor(NUMBERS, 2, 2)
    return op(d, name, np.sort(d.array(x.dtype, [x.shape[0], d.size()])), x,
              out_type=d.pick(INDICES))


@recipe()
def bincount(d: Draw) -> Step:
    size, is_dense = d.size(), d.flip()
    values = d.indices(d.shape(1, 2), size + 2)
    weights = d.shaped(d.pick(WIDE_FLOATS + INDICES), values.shape if d.flip() else [0])
    if is_dense:
        return op(d, "DenseBincount", values, np.array(size, values.dtype), weights,
                  binary_output=weights.array.size == 0 and d.flip(), rounding=LARGEST)
    return op(d, "Bincount", values.astype("int32"), size, weights, rounding=LARGEST)


@recipe(2)
def sparse_tensors(d: Draw) -> Step:
    name = d.word("SparseToDense SparseReshape SparseFillEmptyRows SparseTensorDenseMatMul")
    shape = np.array(d.shape(2, 2 if name.endswith("Mul") else 3, least=1), "int64")
    indices = np.argwhere(d.uniform(list(shape), 0, 1) < 0.3)
    values = d.shaped(d.pick(NUMBERS), [len(indices)])
    default = d.shaped(values.dtype, [])
    if name == "SparseToDense":
        return op(d, name, indices, shape, default if d.one_in(4) else values, d.like(default))
    if name == "SparseReshape":
        return op(d, name, indices, shape, np.array([-1, d.pick(list(shape))], "int64"))
    if name == "SparseFillEmptyRows":
        return op(d, name, indices, values, shape, default)
    flags: dict[str, Any] = dict(adjoint_a=d.flip(), adjoint_b=d.flip())
    sizes = [shape[0 if flags["adjoint_a"] else 1], d.size()]
    dense = d.shaped(values.dtype, sizes[::-1] if flags["adjoint_b"] else sizes)
    return op(d, name, indices, values, shape, dense, rounding=LARGEST, **flags)
