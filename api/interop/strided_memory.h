#pragma once

#include <optional>

#include "core/tensor.h"

namespace sluice::interop {

struct StridedMemory {
  const void* address;
  Dims strides;  // In elements.
};

// Where the elements of a fetch that grows in place are, for reading them with no copy. Nothing for
// any other tensor.
std::optional<StridedMemory> StridedMemoryOf(const Tensor& tensor);

}  // namespace sluice::interop
