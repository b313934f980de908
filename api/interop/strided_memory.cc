#include "api/interop/strided_memory.h"

#include <numeric>

#include "executor/growing_tensor.h"

namespace sluice::interop {

std::optional<StridedMemory> StridedMemoryOf(const Tensor& tensor) {
  const auto* growing = GrowingTensor::Of(tensor);
  if (growing == nullptr) return std::nullopt;
  const Dims& capacity = growing->capacity();
  Dims strides(capacity.size());
  std::exclusive_scan(capacity.rbegin(), capacity.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies());
  return StridedMemory{growing->address(), strides};
}

}  // namespace sluice::interop
