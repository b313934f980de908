// Between strings and the numbers that they spell.

#pragma once

#include "core/tensor.h"

namespace sluice {

// White space around a number is ignored. Throws for a string that the type cannot hold.
Tensor ParseNumbers(const Tensor& strings, DType dtype);

// As `printf` has them.
struct NumberFormat {
  char flag = 0;  // One of " +-0#", or none.
  int width = 0;
  int precision = -1;   // Of floats. Negative for the default, which is 6.
  char notation = 'f';  // Of floats: 'f', 'e' or 'g'.
};
// Bools are `true` and `false`.
Tensor FormatNumbers(const Tensor& numbers, const NumberFormat& format = {});

}  // namespace sluice
