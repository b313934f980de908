#include "importers/common/arithmetic.h"

#include <algorithm>
#include <limits>

#include "core/elements.h"
#include "frontend/node.h"
#include "ops/math.h"
#include "ops/primitives/primitives.h"

namespace sluice {

Value AtLeastF32(Value x) { return IsHalf(x.dtype()) ? Cast(x, kF32) : x; }

double LargestFinite(DType dtype) {
  constexpr double kLargestF16 = 65504;
  constexpr double kLargestBF16 = 0x1.fep127;
  if (IsHalf(dtype)) return dtype == kF16 ? kLargestF16 : kLargestBF16;
  return dtype == kF32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

Value Progression(Value start, Value step, int64_t count) {
  const Value first = AtLeastF32(start);
  const Value steps = Cast(primitive::Iota(*start.node()->store, count), first.dtype());
  return Cast(first + (steps * AtLeastF32(step)), start.dtype());
}

}  // namespace sluice
