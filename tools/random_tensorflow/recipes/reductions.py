"""Reductions, running totals, rankings and products of matrices."""

import numpy as np

from ..drawing import COMPLEX, F32, FLOATS, INDICES, NUMBERS, Draw
from ..program import Step
from .registry import LARGEST, NONE, op, recipe

PRODUCTS = FLOATS + INDICES + COMPLEX


@recipe(6)
def reduce(d: Draw) -> Step:
    name = d.word("Sum Sum Mean Mean Prod Max Min All Any EuclideanNorm")
    dtypes = {"All": ["bool"], "Any": ["bool"], "Sum": NUMBERS + COMPLEX}.get(name, NUMBERS)
    is_exact = name in ("Max", "Min")
    x = d.tensor(dtypes, wild=is_exact)
    axes = d.axis(x.rank) if d.one_in(3) else d.axes(x.rank)
    return op(d, name, x, d.integers(axes), keep_dims=d.flip(),
              rounding=NONE if is_exact else LARGEST)


@recipe(2)
def running_total(d: Draw) -> Step:
    name = d.word("Cumsum Cumprod CumulativeLogsumexp L2Loss")
    x = d.tensor(NUMBERS, 1)
    if name == "L2Loss":
        return op(d, name, x, rounding=LARGEST)
    return op(d, name, x, d.integers(d.axis(x.rank)), exclusive=d.flip(), reverse=d.flip(),
              rounding=LARGEST)


@recipe(3)
def ranking(d: Draw) -> Step:
    name = d.word("ArgMax ArgMin TopKV2 InTopK InTopKV2")
    if name.startswith("In"):
        x, k = d.tensor(F32, 2, 2, wild=True), d.between(0, 4)
        targets = d.indices(x.shape[:1], x.shape[1] + 1, -1)
        if name == "InTopK":
            return op(d, name, x, targets, k=k)
        return op(d, name, x, targets, np.array(k, targets.dtype))
    x = d.tensor(NUMBERS, 1)
    if name == "TopKV2":
        return op(d, name, x, d.integers(d.between(0, x.shape[-1])), index_type=d.pick(INDICES))
    return op(d, name, x, d.integers(d.axis(x.rank)), output_type=d.pick(INDICES))


@recipe(3)
def matmul(d: Draw) -> Step:
    a, turn_a, turn_b = d.tensor(PRODUCTS, 2, 2), d.flip(), d.flip()
    sizes = [a.shape[0 if turn_a else 1], d.size()]
    b = d.shaped(a.dtype, sizes[::-1] if turn_b else sizes)
    return op(d, "SparseMatMul" if d.one_in(8) else "MatMul", a, b, transpose_a=turn_a,
              transpose_b=turn_b, rounding=LARGEST)


@recipe(2)
def batch_matmul(d: Draw) -> Step:
    version = d.pick(["", "V2", "V2", "V3"])
    a, turn_a, turn_b = d.tensor(PRODUCTS, 2, 5), d.flip(), d.flip()
    sizes = [a.shape[-2 if turn_a else -1], d.size()]
    batch = d.broadcastable(a.shape[:-2]) if version else a.shape[:-2]
    b = d.shaped(a.dtype, batch + (sizes[::-1] if turn_b else sizes))
    if version == "V3":
        return op(d, "BatchMatMulV3", a, b, Tout=a.dtype, adj_x=turn_a, adj_y=turn_b,
                  rounding=LARGEST)
    return op(d, "BatchMatMul" + version, a, b, adj_x=turn_a, adj_y=turn_b, rounding=LARGEST)


@recipe(2)
def einsum(d: Draw) -> Step:
    sizes = {letter: d.size() for letter in "abcd"}
    dtype, batch = d.pick(PRODUCTS), d.shape(0, 2) if d.one_in(3) else None
    dots = "" if batch is None else "..."
    terms, operands = [], []
    for _ in range(d.pick([1, 2, 2])):
        letters = [d.pick(list(sizes)) for _ in range(d.between(0, 3))]
        at = d.between(0, len(letters))
        shape = [sizes[letter] for letter in letters]
        operands.append(d.shaped(dtype, shape[:at] + d.broadcastable(batch or []) + shape[at:]))
        terms.append("".join([*letters[:at], dots, *letters[at:]]))
    used = sorted(set("".join(terms)) - {"."})
    result = [used[i] for i in d.shuffled(len(used)) if not d.one_in(3)]
    result.insert(d.between(0, len(result)), dots)
    return op(d, "Einsum", operands, equation=f"{','.join(terms)}->{''.join(result)}",
              rounding=LARGEST)
