#include <eigen3/Eigen/LU>
#include <eigen3/Eigen/QR>

#include "core/diagnostics/error.h"
#include "ops/linalg/batches.h"
#include "ops/linalg/decompositions.h"

namespace sluice::linalg {

std::vector<Tensor> Qr(const Tensor& x, bool full) {
  const auto [m, n] = MatrixSizes(x);
  const int64_t inner = full ? m : std::min(m, n);
  return ForEachMatrix({x}, {{m, inner}, {inner, n}}, [&](const Matrices& given) -> Matrices {
    if (!given[0].allFinite()) return {};
    const Eigen::HouseholderQR<Matrix> qr(given[0]);
    return {qr.householderQ() * Matrix::Identity(m, inner),
            qr.matrixQR().topRows(inner).triangularView<Eigen::Upper>()};
  });
}

std::vector<Tensor> Lu(const Tensor& x) {
  const int64_t n = SquareSize(x);
  // The rows' numbers would not be exact in a narrow float.
  std::vector<Tensor> results =
      ForEachMatrix({x.Cast(kF64)}, {{n, n}, {n}}, [](const Matrices& given) {
        const Eigen::PartialPivLU<Matrix> lu(given[0]);
        if ((lu.matrixLU().diagonal().array() == 0).any())
          Fail("invalid-argument", "a matrix is not invertible");
        const Eigen::PermutationMatrix<Eigen::Dynamic> sources = lu.permutationP().transpose();
        return Matrices{lu.matrixLU(), sources.indices().cast<double>()};
      });
  return std::vector{results[0].Cast(x.dtype()), results[1].Cast(kI64)};
}

Tensor LeastSquares(const Tensor& a, const Tensor& b, double ridge) {
  const auto [m, n] = MatrixSizes(a);
  const auto [rows, k] = MatrixSizes(b);
  if (rows != m)
    Fail("shape-mismatch", "cannot solve %s for %s", ToString(a.type()), ToString(b.type()));
  if (!(ridge >= 0))
    Fail("invalid-argument", "the regularisation is %g, and may not be negative", ridge);
  const int digits = SignificandBits(a.dtype());
  return ForEachMatrix({a, b}, {{n, k}}, [&](const Matrices& given) -> Matrices {
    if (!given[0].allFinite()) return {};
    if (m == 0) return {Matrix::Zero(n, k)};
    // The ridge is one more equation for each unknown.
    const int64_t more = ridge > 0 ? n : 0;
    Matrix left = Matrix::Zero(m + more, n);
    Matrix right = Matrix::Zero(m + more, k);
    left.topRows(m) = given[0];
    right.topRows(m) = given[1];
    left.bottomRows(more).diagonal().setConstant(std::sqrt(ridge));
    Eigen::CompleteOrthogonalDecomposition<Matrix> factors;
    // What is only the rounding of the operand's own type does not count toward its rank.
    if (more == 0)
      factors.setThreshold(std::ldexp(static_cast<double>(std::min(m, n)), 1 - digits));
    return {factors.compute(left).solve(right)};
  })[0];
}

}  // namespace sluice::linalg
