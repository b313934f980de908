"""Diagonals and linear algebra."""

import numpy as np

from ..drawing import ANY, NUMBERS, WIDE_FLOATS, Draw
from ..program import Step
from .registry import LARGEST, op, recipe


@recipe(2)
def main_diagonal(d: Draw) -> Step:
    name = d.word("Diag DiagPart MatrixDiag MatrixDiagPart MatrixSetDiag MatrixBandPart")
    if name in ("Diag", "MatrixDiag"):
        return op(d, name, d.tensor(ANY, 1, 2, wild=True))
    if name == "DiagPart":
        return op(d, name, d.shaped(d.pick(ANY), d.shape(1, 2) * 2, wild=True))
    x = d.tensor(ANY, 2, wild=True)
    if name == "MatrixBandPart":
        return op(d, name, x, *d.integers([d.between(-1, size) for size in x.shape[-2:]]))
    if name == "MatrixSetDiag":
        return op(d, name, x, d.shaped(x.dtype, [*x.shape[:-2], min(x.shape[-2:])]))
    return op(d, name, x)


@recipe(3)
def band(d: Draw) -> Step:
    x = d.tensor(ANY, 2, least=1, wild=True)
    *batch, rows, columns = x.shape
    low, high = sorted(d.between(1 - rows, columns - 1) for _ in range(2))
    k = d.pick([low, [low], [low, low]]) if low == high else [low, high]
    longest = min(rows + min(high, 0), columns - max(low, 0))
    diagonals = d.shaped(x.dtype, batch + [high - low + 1] * (low < high) + [longest])
    padding = d.shaped(x.dtype, [])
    name = d.word("MatrixDiag MatrixDiagPart MatrixSetDiag")
    sizes = [-1 if d.one_in(3) else size for size in (rows, columns)]
    operands = ([diagonals, k, *sizes, padding] if name == "MatrixDiag"
                else [x, k, padding] if name == "MatrixDiagPart" else [x, diagonals, k])
    if d.one_in(3):
        return op(d, name + "V2", *operands)
    return op(d, name + "V3", *operands, align=d.word("LEFT RIGHT") + d.word("_LEFT _RIGHT"))


@recipe(3)
def linear_algebra(d: Draw) -> Step:
    name = d.word("Cholesky MatrixDeterminant LogMatrixDeterminant MatrixInverse MatrixSolve "
                  "MatrixTriangularSolve")
    dtype, batch, size = d.pick(WIDE_FLOATS), d.shape(0, 2), min(d.size(), 6)
    # A heavy diagonal keeps it well conditioned. With the rows shuffled, it needs pivoting.
    matrix = d.uniform([*batch, size, size], -1, 1, dtype) / max(size, 1)
    matrix += 2 * np.eye(size, dtype=dtype)
    if name not in ("Cholesky", "MatrixTriangularSolve"):
        matrix = matrix[..., d.shuffled(size), :]
    if name == "MatrixInverse":
        return op(d, name, matrix, adjoint=d.flip(), rounding=LARGEST)
    if name == "MatrixSolve":
        return op(d, name, matrix, d.shaped(dtype, [*batch, size, d.size()]), adjoint=d.flip(),
                  rounding=LARGEST)
    if name == "MatrixTriangularSolve":
        return op(d, name, matrix, d.shaped(dtype, [*d.broadcastable(batch), size, d.size()]),
                  lower=d.flip(), adjoint=d.flip(), rounding=LARGEST)
    return op(d, name, matrix, rounding=LARGEST)


@recipe()
def cross(d: Draw) -> Step:
    x = d.shaped(d.pick(NUMBERS), [*d.shape(0, 2), 3])
    return op(d, "Cross", x, d.like(x), rounding=LARGEST)
