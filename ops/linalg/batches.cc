#include "ops/linalg/batches.h"

#include "core/concurrency/parallel.h"
#include "ops/primitives/type_rules.h"

namespace sluice::linalg {
namespace {

// A task of this size takes longer than starting a thread does.
constexpr int64_t kElementsPerTask = 4096;

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Dims BatchOf(const Tensor& x) { return {x.dims().begin(), x.dims().end() - 2}; }

}  // namespace

std::pair<int64_t, int64_t> MatrixSizes(const Tensor& x) {
  RequireDType(x.type(), Accepts::kFloats, "the matrices");
  RequireMinimumRank(x.type(), 2, "the matrices");
  return {x.dims().end()[-2], x.dims().back()};
}

int64_t SquareSize(const Tensor& x) {
  const auto [rows, columns] = MatrixSizes(x);
  if (rows != columns)
    Fail("shape-mismatch", "the matrices must be square, not %s", ToString(x.type()));
  return rows;
}

std::vector<Tensor> ForEachMatrix(const std::vector<Tensor>& operands,
                                  const std::vector<Dims>& result_sizes,
                                  absl::FunctionRef<Matrices(const Matrices&)> function) {
  const Dims batch = BatchOf(operands[0]);
  std::vector<Tensor> wide;
  for (const Tensor& operand : operands) {
    if (BatchOf(operand) != batch) {
      Fail("shape-mismatch", "%s and %s have different batches", ToString(operands[0].type()),
           ToString(operand.type()));
    }
    wide.push_back(operand.Cast(kF64));
  }
  std::vector<Tensor> results;
  for (const Dims& sizes : result_sizes) {
    Dims dims = batch;
    dims.insert(dims.end(), sizes.begin(), sizes.end());
    results.push_back(Tensor::Zeros(kF64, dims));
  }
  const bool has_results = std::ranges::any_of(results, &Tensor::size);
  const int64_t total = has_results ? ElementCount(batch) : 0;
  std::vector<std::span<double>> places;
  for (Tensor& result : results) places.push_back(result.mutable_data<double>());
  const auto decompose = [&](int64_t index) {
    Matrices matrices;
    for (const Tensor& operand : wide) {
      const auto [rows, columns] = MatrixSizes(operand);
      matrices.emplace_back(
          RowMajor::Map(operand.data<double>().data() + (index * rows * columns), rows, columns));
    }
    const Matrices found = function(matrices);
    for (size_t i = 0; i < results.size(); ++i) {
      const int64_t count = ElementCount(result_sizes[i]);
      const std::span place = places[i].subspan(index * count, count);
      if (found.empty())
        std::ranges::fill(place, NAN);
      else
        RowMajor::Map(place.data(), found[i].rows(), found[i].cols()) = found[i];
    }
  };
  const auto [rows, columns] = MatrixSizes(operands[0]);
  const int64_t share =
      std::max<int64_t>(kElementsPerTask / std::max<int64_t>(rows * columns, 1), 1);
  InParallel(ThreadAllowance::threads(), (total + share - 1) / share, [&](size_t task) {
    const int64_t first = static_cast<int64_t>(task) * share;
    for (int64_t index = first; index < std::min(first + share, total); ++index) decompose(index);
  });
  for (Tensor& result : results) result = result.Cast(operands[0].dtype());
  return results;
}

}  // namespace sluice::linalg
