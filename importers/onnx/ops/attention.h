// The parts of attention, for expansions. Operands are [batch, heads, time, features].

#pragma once

#include <limits>

#include "importers/onnx/ops/invocation.h"

namespace sluice::onnx {

inline constexpr double kMasked = -std::numeric_limits<double>::infinity();

// From [batch, time, heads * features], by the attribute `head_count`, unless they are apart
// already.
Value SplitHeads(const Invocation& op, Value x, const char* head_count);

// The softmax over the keys, but zeros for a query whose scores are all `kMasked`.
Value Probabilities(Value scores);

// A batched matrix product in which adjacent heads of `a` share one of `b`.
Value GroupedProduct(Value a, Value b);

}  // namespace sluice::onnx
