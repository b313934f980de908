// For expansions. The loops behind ops/matrices.h, on f64[batch, n, n] with n > 0.

#pragma once

#include "frontend/value.h"

namespace sluice {

// How far each element of a matrix lies to the right of the main diagonal.
Value DiagonalNumbers(Value matrices);

struct Elimination {
  Value solution;
  Value sign;  // These two are the determinant's, as [batch, 1, 1].
  Value logarithm;
};

// Gauss and Jordan's, with partial pivoting. `right` is [batch, n, k]. If the matrices have fewer
// columns than rows, the solution's further rows are what is left to eliminate.
Elimination Eliminate(Value matrices, Value right);

// Of the determinant, as in `Elimination`.
std::pair<Value, Value> SignAndLogarithm(Value matrices);

// Reads one triangle, and never swaps rows: each unknown comes from the equations before it alone.
Value Substitute(Value matrices, Value right, bool is_lower);

// Reads the lower triangle. A matrix that has no factor gives some NaN.
Value CholeskyFactor(Value matrices);

}  // namespace sluice
