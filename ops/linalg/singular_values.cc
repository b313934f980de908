#include <eigen3/Eigen/SVD>

#include "ops/linalg/batches.h"
#include "ops/linalg/decompositions.h"

namespace sluice::linalg {

std::vector<Tensor> Svd(const Tensor& x, bool with_vectors, bool full) {
  const auto [m, n] = MatrixSizes(x);
  const int64_t p = std::min(m, n);
  std::vector<Dims> sizes = {{p}, {m, full ? m : p}, {n, full ? n : p}};
  sizes.resize(with_vectors ? 3 : 1);
  const unsigned wanted =
      full ? Eigen::ComputeFullU | Eigen::ComputeFullV : Eigen::ComputeThinU | Eigen::ComputeThinV;
  return ForEachMatrix({x}, sizes, [&](const Matrices& given) -> Matrices {
    if (p == 0) return {Matrix(), Matrix::Identity(m, m), Matrix::Identity(n, n)};
    if (!given[0].allFinite()) return {};
    const Eigen::BDCSVD<Matrix> svd(given[0], with_vectors ? wanted : 0);
    if (!with_vectors) return {svd.singularValues()};
    return {svd.singularValues(), svd.matrixU(), svd.matrixV()};
  });
}

}  // namespace sluice::linalg
