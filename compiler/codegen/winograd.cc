#include "compiler/codegen/winograd.h"

#include "compiler/codegen/arithmetic.h"

namespace sluice::codegen {

using Values = KernelBuilder::Values;

Corner CornerOf(const Index& number, int64_t tile, int64_t height, int64_t width) {
  const int64_t down = llvm::divideCeilSigned(height, tile);
  const int64_t across = llvm::divideCeilSigned(width, tile);
  return {number / across / down, number / across % down * tile, number % across * tile};
}

Values Multiply(KernelBuilder& k, const std::vector<std::vector<double>>& matrix,
                llvm::function_ref<mlir::Value(int64_t)> element) {
  const Values elements = llvm::map_to_vector(llvm::seq<int64_t>(std::ssize(matrix[0])), element);
  Values products;
  for (const std::vector<double>& row : matrix) {
    // A term with a coefficient of one goes first, and needs no multiplication.
    const size_t unit = std::ranges::find(row, 1) - row.begin();
    mlir::Value sum = unit < row.size() ? elements[unit] : nullptr;
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i] == 0 || i == unit) continue;
      const mlir::Value factor = k.Constant(static_cast<float>(row[i]));
      sum = sum ? MultiplyAdd(k, kF32, factor, elements[i], sum)
                : Combine(k, "mul", kF32, factor, elements[i]);
    }
    products.push_back(sum);
  }
  return products;
}

}  // namespace sluice::codegen
