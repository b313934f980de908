// Changes of element type and rank that many of ONNX's ops need.

#pragma once

#include "importers/common/arithmetic.h"
#include "importers/onnx/ops/invocation.h"
#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"

namespace sluice::onnx {

inline Value As(Value x, DType dtype) { return x.dtype() == dtype ? x : Cast(x, dtype); }

// In a float type that holds the intermediate results of a formula.
inline Value Widened(Value x) {
  if (IsFloat(x.dtype())) return AtLeastF32(x);
  return Cast(x, SizeOf(x.dtype()) < 4 ? kF32 : kF64);
}

// With axes of size 1 added at the end, so that it broadcasts from `axis` on against `rank` axes.
inline Value AlignedAt(Value x, int axis, int rank) {
  if (axis + x.rank() > rank) {
    Fail("shape-mismatch", "%s does not fit from axis %d on, in %s", ToString(x.type()), axis,
         CountOf(rank, "dimension"));
  }
  Sizes sizes = SizesOf(x);
  sizes.resize(rank - axis, 1);
  return Reshape(x, sizes);
}

// `x`, once it is certain to broadcast to the shape of `target` and not beyond.
inline Value Within(Value x, Value target, std::string_view role) {
  if (BroadcastShapes(x.shape(), target.shape()) != target.shape()) {
    Fail("shape-mismatch", "%s %s cannot be broadcast to %s", role, ToString(x.type()),
         ToString(target.shape()));
  }
  return x;
}

// `x` plus an input, unless that is left out.
inline Value Biased(const Invocation& op, Value x, size_t input) {
  return op.HasInput(input) ? x + Within(op[input], x, "the bias") : x;
}

// The axes before `axis` joined into one, and the rest into another.
inline Value AsMatrix(Value x, int64_t axis) {
  const Sizes sizes = SizesOf(x);
  return Reshape(x, {Product(sizes, 0, axis), Product(sizes, axis, sizes.size())});
}

}  // namespace sluice::onnx
