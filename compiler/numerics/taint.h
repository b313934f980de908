// Follows NaNs and infinities through primitives, element by element. A tensor's taint is an i64
// tensor of its shape, which says of each element where its NaN or infinity arose.

#pragma once

#include <limits>
#include <optional>
#include <span>

#include "frontend/node.h"

namespace sluice::numerics {

// Where several meet, the least wins. So NaNs come before infinities, and then the earliest.
inline constexpr int64_t kInfinite = int64_t{1} << 62U;
inline constexpr int64_t kClean = std::numeric_limits<int64_t>::max();

// True of whatever does not hold floats.
bool IsFinite(DType dtype, std::span<const std::byte> bytes);
inline bool IsFinite(const Tensor& tensor) { return IsFinite(tensor.dtype(), tensor.bytes()); }

Tensor CleanTaint(const Dims& dims);

// For each element of a primitive's result, the least taint among the elements that went into it.
// Only the float operands have taints.
Tensor Inherit(const Node& node, std::span<const Tensor> operands,
               std::span<const std::optional<Tensor>> taints);

}  // namespace sluice::numerics
