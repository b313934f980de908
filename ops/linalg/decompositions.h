// Decompositions of each matrix in the last two axes of a tensor of floats, computed in f64. With p
// the smaller of m and n, a factor that is not `full` has p columns. A matrix that is not finite
// gives NaNs. All throw for a tensor that does not suit.

#pragma once

#include "core/tensor.h"

namespace sluice::linalg {

// Q and R.
std::vector<Tensor> Qr(const Tensor& x, bool full);
// L and U in one matrix, and for each of its rows, as i64, the row of `x` that it came from.
std::vector<Tensor> Lu(const Tensor& x);

// The singular values from the largest down, and then if wanted U and V.
std::vector<Tensor> Svd(const Tensor& x, bool with_vectors, bool full);

// The eigenvalues from the smallest up, and if wanted the vectors as columns. It reads only the
// lower triangle.
std::vector<Tensor> SymmetricEigen(const Tensor& x, bool with_vectors);
// The same of any square matrix, in no order. A last axis has the two parts of each
// complex number.
std::vector<Tensor> GeneralEigen(const Tensor& x, bool with_vectors);

// The X of least norm among those that minimise |A X - B|^2 + ridge |X|^2.
Tensor LeastSquares(const Tensor& a, const Tensor& b, double ridge);

}  // namespace sluice::linalg
