// The values that `--feed` takes in place of a file: `0.25`, `true`, `nan`, `[[1, 2], [3, 4]]`.
// A string is in double quotes, with JSON's escapes, or in single quotes, with none.

#pragma once

#include <string_view>

#include "core/tensor.h"

namespace sluice {

// Whether `text` is meant as a literal, though it may be a faulty one.
bool LooksLikeLiteral(std::string_view text);

// Floats round, but every other change of value is refused, and so is overflow. For an unknown
// `dtype` it is bool, i32, f32 or string, by how the elements are written. It throws just the
// reason.
Tensor ParseLiteral(std::string_view text, DType dtype);

}  // namespace sluice
