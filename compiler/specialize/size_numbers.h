// Arithmetic on the elements of small tensors that are computed from sizes. Exporters do some of it
// in floats, as in `Floor(Cast(height) * 0.5)`, which is followed for as long as it is exact.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/sizes/names.h"
#include "frontend/node.h"

namespace sluice {

struct SizeNumber {
  Size numerator;
  // Of a float. Unless it is a power of two, the float is this quotient after rounding.
  int64_t denominator = 1;
  // The float itself, if no open size decides it. For one that has been rounded twice, its value in
  // the run at hand.
  std::optional<double> known;
};
using SizeNumbers = std::vector<SizeNumber>;

SizeNumbers NumbersOf(const Tensor& tensor);
// It pins the sizes in them.
Tensor PinnedTensor(const SizeNumbers& numbers, const TensorType& type);

// An element-wise primitive on one element of each operand. Where no expression gives the result,
// it pins those.
SizeNumber ApplyToNumbers(const Node& node, const SizeNumbers& operands);
// The same for integers or bools of one type, and an op that combines two, such as "add".
Size CombineSizes(std::string_view op, DType dtype, Size a, Size b);

}  // namespace sluice
