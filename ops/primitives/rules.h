#pragma once

#include <algorithm>

#include "ops/primitives/attributes.h"
#include "ops/primitives/type_rules.h"

namespace sluice::primitive {

// Composites check what users give them, so a primitive's rule only guards against Sluice's own
// mistakes and damaged files, and says little.
inline void Expect(bool condition, const char* what) {
  if (!condition) Fail("internal", "a primitive expects %s", what);
}

inline Sizes SizesOfRank(const TensorType& type, size_t rank) {
  Sizes sizes = type.shape.symbolic_sizes();
  Expect(sizes.size() == rank, "an operand of another rank");
  return sizes;
}

// Each of the three must be a possible size, so that their sum cannot overflow.
inline Size PaddedSize(Size size, Size low, Size high) {
  // To count the elements of an open amount would guard whether it is zero.
  for (const Size part : {low, size, high}) {
    if (part < 0 || part > kMaxElements) ElementCount(Dims{part});
  }
  return low + size + high;
}

// A step that is longer than its axis is never taken, but could overflow a stride.
inline int64_t StepWithin(int64_t size, int64_t step) { return std::clamp(step, -size, size); }

inline size_t AxisOf(const Inference& op) {
  const int64_t axis = op.Get(kAxisAttr);
  Expect(axis >= 0 && axis < op[0].shape.rank(), "an axis in [0, rank)");
  return axis;
}

}  // namespace sluice::primitive
