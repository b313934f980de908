// The two products of attention, for expansions. Operands are [batch, heads, time, features].

#pragma once

#include "frontend/value.h"

namespace sluice::onnx {

// A batched matrix product in which adjacent heads of `a` share one of `b`.
Value GroupedProduct(Value a, Value b);

}  // namespace sluice::onnx
