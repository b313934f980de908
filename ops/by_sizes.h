// The public ops that take sizes as plain integers, in the forms that an expansion needs so as not
// to pin symbolic ones.

#pragma once

#include <functional>

#include "core/sizes/names.h"
#include "frontend/value.h"
#include "ops/image.h"

namespace sluice {

Value BroadcastToSizes(Value x, const Sizes& shape);
Value TileBySizes(Value x, const Sizes& repeats);
// The amounts must not be negative.
Value PadBySizes(Value x, const Sizes& low, const Sizes& high, const Operand& value);
// For a way to `pad` that takes only numbers. It is given at least as much as is wanted, and the
// rest is cut off.
Value PadAndTrim(const Sizes& low, const Sizes& high,
                 const std::function<Value(const Dims& low, const Dims& high)>& pad);
// As in Python, the ends may count from the end, and may lie beyond it.
Value SliceBySizes(Value x, int64_t axis, Size start, Size stop, int64_t step = 1);
Value ResizeToSizes(Value x, const Sizes& sizes, ResizeOptions options, Location location = {});

}  // namespace sluice
