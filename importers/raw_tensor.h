#pragma once

#include <string_view>

#include "core/tensor.h"

namespace sluice {

// A copy of little-endian elements. Throws for sizes that are impossible, or that they do not fill.
Tensor FromBytes(DType dtype, const Dims& sizes, std::string_view bytes);

}  // namespace sluice
