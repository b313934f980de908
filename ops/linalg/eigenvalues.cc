#include <eigen3/Eigen/Eigenvalues>

#include "core/diagnostics/error.h"
#include "ops/linalg/batches.h"
#include "ops/linalg/decompositions.h"

namespace sluice::linalg {
namespace {

void RequireConvergence(Eigen::ComputationInfo info) {
  if (info != Eigen::Success)
    Fail("invalid-argument", "the eigenvalues of a matrix do not converge");
}

Matrix Interleaved(const Eigen::MatrixXcd& x) {
  Matrix pairs(x.rows(), 2 * x.cols());
  for (Eigen::Index column = 0; column < x.cols(); ++column) {
    pairs.col(2 * column) = x.col(column).real();
    pairs.col((2 * column) + 1) = x.col(column).imag();
  }
  return pairs;
}

}  // namespace

std::vector<Tensor> SymmetricEigen(const Tensor& x, bool with_vectors) {
  const int64_t n = SquareSize(x);
  std::vector<Dims> sizes = {{n}, {n, n}};
  sizes.resize(with_vectors ? 2 : 1);
  return ForEachMatrix({x}, sizes, [&](const Matrices& given) -> Matrices {
    const Matrix lower = given[0].triangularView<Eigen::Lower>();
    if (!lower.allFinite()) return {};
    const Eigen::SelfAdjointEigenSolver<Matrix> solver(
        lower, with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    RequireConvergence(solver.info());
    return {solver.eigenvalues(), with_vectors ? solver.eigenvectors() : Matrix()};
  });
}

std::vector<Tensor> GeneralEigen(const Tensor& x, bool with_vectors) {
  const int64_t n = SquareSize(x);
  std::vector<Dims> sizes = {{n, 2}, {n, n, 2}};
  sizes.resize(with_vectors ? 2 : 1);
  return ForEachMatrix({x}, sizes, [&](const Matrices& given) -> Matrices {
    if (!given[0].allFinite()) return {};
    const Eigen::EigenSolver<Matrix> solver(given[0], with_vectors);
    RequireConvergence(solver.info());
    return {Interleaved(solver.eigenvalues()),
            with_vectors ? Interleaved(solver.eigenvectors()) : Matrix()};
  });
}

}  // namespace sluice::linalg
