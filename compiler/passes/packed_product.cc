#include "compiler/passes/packed_product.h"

#include <algorithm>
#include <cstring>

namespace sluice::ir {
namespace {

// As many sums as any processor keeps in registers.
constexpr int64_t kColumnsAtOnce = 32;
using Columns [[gnu::vector_size(kColumnsAtOnce * sizeof(float))]] = float;

}  // namespace

Tensor MultiplyPacked(const Tensor& lhs, const LazyTensor& panels, const Dims& dims) {
  Tensor result = Tensor::Uninitialized(kF32, dims);
  const Dims sizes = panels.dims();
  const int64_t count = sizes[1];
  const int64_t depth = sizes[2];
  const int64_t width = sizes[3];
  const float* const left = lhs.data<float>().data();
  float* const products = result.mutable_data<float>().data();
  std::vector<float> right((depth * width) + kColumnsAtOnce);
  for (int64_t panel = 0; panel < dims[0] * count; ++panel) {
    panels.ReadBlock(2, panel, reinterpret_cast<std::byte*>(right.data()));
    const int64_t first_row = panel / count * dims[1];
    const int64_t first_column = panel % count * width;
    const int64_t columns = std::min(width, dims[2] - first_column);
    for (int64_t row = first_row; row < first_row + dims[1]; ++row) {
      for (int64_t column = 0; column < columns; column += kColumnsAtOnce) {
        Columns sums = {};
        for (int64_t k = 0; k < depth; ++k) {
          Columns terms;
          std::memcpy(&terms, &right[(k * width) + column], sizeof terms);
          sums += left[(row * depth) + k] * terms;
        }
        float* const target = products + (row * dims[2]) + first_column + column;
        if (columns - column >= kColumnsAtOnce) {
          std::memcpy(target, &sums, sizeof sums);
        } else {
          const Columns last = sums;
          std::memcpy(target, &last, (columns - column) * sizeof(float));
        }
      }
    }
  }
  return result;
}

}  // namespace sluice::ir
