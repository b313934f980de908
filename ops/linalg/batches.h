// Between a tensor of matrices and Eigen.

#pragma once

#include <eigen3/Eigen/Core>

#include "absl/functional/function_ref.h"
#include "core/tensor.h"

namespace sluice::linalg {

using Matrix = Eigen::MatrixXd;
using Matrices = std::vector<Matrix>;

// The rows and columns of each matrix.
std::pair<int64_t, int64_t> MatrixSizes(const Tensor& x);
int64_t SquareSize(const Tensor& x);

// Applies `function` to one matrix of each operand at a time, perhaps on several threads. Each
// result has the operands' type and batch, and then its own sizes, which its matrix fills row by
// row. If `function` gives no matrices, they are filled with NaN.
std::vector<Tensor> ForEachMatrix(const std::vector<Tensor>& operands,
                                  const std::vector<Dims>& result_sizes,
                                  absl::FunctionRef<Matrices(const Matrices&)> function);

}  // namespace sluice::linalg
