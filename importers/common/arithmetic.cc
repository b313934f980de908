#include "importers/common/arithmetic.h"

#include <cmath>

#include "frontend/node.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"

namespace sluice {

Value AtLeastF32(Value x) { return IsHalf(x.dtype()) ? Cast(x, kF32) : x; }

double LargestFinite(DType dtype) {
  if (!IsFloat(dtype)) dtype = kF64;
  return std::ldexp(2 - std::ldexp(1.0, 1 - SignificandBits(dtype)),
                    (1 << (ExponentBits(dtype) - 1)) - 1);
}

Value Progression(Value start, Value step, int64_t count) {
  const Value first = AtLeastF32(start);
  const Value steps = Cast(primitive::Iota(*start.node()->store, count), first.dtype());
  return Cast(first + (steps * AtLeastF32(step)), start.dtype());
}

}  // namespace sluice
