#pragma once

#include <optional>

#include "frontend/attributes.h"

namespace sluice::onnx {

// The tensor of a `Constant` node, whichever attribute holds it.
Tensor ConstantValue(const Attributes& attributes);

// An attribute that is a tensor, or a list as a vector of i64, f32 or strings.
std::optional<Tensor> ListAsTensor(const Attributes& attributes, std::string_view name);

}  // namespace sluice::onnx
