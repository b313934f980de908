#pragma once

#include "ops/type_rules.h"

namespace sluice::primitive {

// Composites check what users give them, so a primitive's rule only guards against Sluice's own
// mistakes, and says little.
inline void Expect(bool condition, const char* what) {
  if (!condition) Fail("internal", "a primitive expects %s", what);
}

inline Dims SizesOfRank(const TensorType& type, size_t rank) {
  Dims sizes = type.shape.sizes();
  Expect(sizes.size() == rank, "an operand of another rank");
  return sizes;
}

inline size_t AxisOf(const Inference& op) {
  const int64_t axis = op.Get<int64_t>("axis");
  Expect(axis >= 0 && axis < op[0].shape.rank(), "an axis in [0, rank)");
  return axis;
}

}  // namespace sluice::primitive
