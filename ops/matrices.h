// Linear algebra on the last two axes. Factors and solutions are computed in f64, a column at a
// time, which suits matrices of up to some hundreds of rows.

#pragma once

#include "frontend/value.h"

namespace sluice {

// Zeroes what lies above, or below, a diagonal: the main one, or so many columns to its right.
Value LowerTriangle(Value x, const Operand& diagonal = 0, Location location = Location::current());
Value UpperTriangle(Value x, const Operand& diagonal = 0, Location location = Location::current());

// The lower triangular L for which L times its transpose is `x`, of which only the lower triangle
// is read. It is NaN unless `x` is positive definite.
Value Cholesky(Value x, Location location = Location::current());

// The X for which `a`[..., n, n] times X is `b`[..., n, k]. Their batches broadcast. A singular
// matrix fails the run.
Value Solve(Operand a, Operand b, Location location = Location::current());
// The same, reading only one triangle of `a`.
enum class Triangle : uint8_t { kLower, kUpper };
Value TriangularSolve(Operand a, Operand b, Triangle triangle = Triangle::kLower,
                      Location location = Location::current());
Value Inverse(Value x, Location location = Location::current());

// The gradient is NaN for a singular matrix.
Value Determinant(Value x, Location location = Location::current());

struct SignAndLog {
  Value sign;
  Value log;  // Of the absolute value.
};
// For a determinant that may overflow.
SignAndLog LogDeterminant(Value x, Location location = Location::current());

}  // namespace sluice
