#pragma once

#include "core/tensor.h"

namespace sluice {

// A u8[height, width, channels] at another height and width, with antialiasing.
Tensor ScaleImage(const Tensor& image, int64_t height, int64_t width);

}  // namespace sluice
