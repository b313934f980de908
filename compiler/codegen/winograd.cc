#include "compiler/codegen/winograd.h"

#include <cmath>

#include "compiler/codegen/arithmetic.h"

namespace sluice::codegen {
namespace {

using Values = KernelBuilder::Values;

// Null if all the coefficients are zero.
mlir::Value Dot(KernelBuilder& k, const std::vector<double>& row, const Values& elements) {
  // A term with a coefficient of one goes first, and needs no multiplication.
  const size_t unit = std::ranges::find(row, 1) - row.begin();
  mlir::Value sum = unit < row.size() ? elements[unit] : nullptr;
  for (size_t i = 0; i < row.size(); ++i) {
    if (row[i] == 0 || i == unit) continue;
    const mlir::Value factor = k.Constant(static_cast<float>(row[i]));
    sum = sum ? MultiplyAdd(k, kF32, factor, elements[i], sum)
              : Combined(k, Combine::kMul, kF32, factor, elements[i]);
  }
  return sum;
}

}  // namespace

Corner CornerOf(const Index& number, int64_t tile, Size height, Size width) {
  const Size down = CeilDiv(height, tile);
  const Size across = CeilDiv(width, tile);
  return {number / across / down, number / across % down * tile, number % across * tile};
}

// The points come in pairs of opposite sign, so neighbouring rows, or columns, differ only in their
// signs. Such a pair takes half the work, with a sum and a difference.
Values Multiply(KernelBuilder& k, std::vector<std::vector<double>> matrix,
                llvm::function_ref<mlir::Value(int64_t)> element) {
  Values elements = llvm::map_to_vector(llvm::seq<int64_t>(std::ssize(matrix[0])), element);
  const auto sum_and_difference = [&](mlir::Value a, mlir::Value b) {
    return std::pair(Combined(k, Combine::kAdd, kF32, a, b), Dot(k, {1, -1}, {a, b}));
  };
  const auto mirror = [](double a, double b) { return std::abs(a) == std::abs(b); };
  for (size_t i = 1; i + 2 < elements.size(); i += 2) {
    if (!llvm::all_of(matrix, [&](const auto& row) { return mirror(row[i], row[i + 1]); }))
      continue;
    std::tie(elements[i], elements[i + 1]) = sum_and_difference(elements[i], elements[i + 1]);
    for (std::vector<double>& row : matrix) {
      const bool agree = row[i] == row[i + 1];
      row[i + 1] = agree ? 0 : row[i];
      row[i] = agree ? row[i] : 0;
    }
  }
  Values products;
  while (products.size() < matrix.size()) {
    const size_t r = products.size();
    std::vector<double> shared = matrix[r];
    std::vector<double> opposed(shared.size());
    if (r + 1 < matrix.size() && std::ranges::equal(shared, matrix[r + 1], mirror)) {
      for (size_t i = 0; i < shared.size(); ++i) {
        if (shared[i] != matrix[r + 1][i]) std::swap(shared[i], opposed[i]);
      }
    }
    const mlir::Value a = Dot(k, shared, elements);
    const mlir::Value b = Dot(k, opposed, elements);
    if (a && b) {
      const auto [sum, difference] = sum_and_difference(a, b);
      products.append({sum, difference});
    } else {
      products.push_back(a ? a : b);
    }
  }
  return products;
}

}  // namespace sluice::codegen
