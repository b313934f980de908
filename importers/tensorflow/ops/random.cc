// Random ops. The graph builder draws their noise, as that takes state.

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/math.h"
#include "ops/primitives/primitives.h"

namespace sluice::tensorflow {
namespace {

Value Noise(const Expansion& op) { return op.inputs.back(); }

Value ExpandUniformInt(const Expansion& op) {
  const Value low = OfRank(op[1], 0, "the minimum");
  const Value high = OfRank(op[2], 0, "the maximum");
  primitive::Assert(low < high, "invalid-argument", "the range to draw from is empty", {low, high});
  const Value range = Cast(high, kF64) - Cast(low, kF64);
  return Minimum(Cast(Cast(Cast(Noise(op) * range, kU64), kI64), low.dtype()) + low, high - 1);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"RandomUniform", "T, dtype -> dtype", Noise, Access::kUniform},
    {"RandomUniformInt", "T, Tout, Tout, f64 -> Tout", ExpandUniformInt, Access::kUniform},
    {"RandomStandardNormal", "T, dtype -> dtype", Noise, Access::kNormal},
    {"TruncatedNormal", "T, dtype -> dtype", Noise, Access::kTruncatedNormal},
});

}  // namespace
}  // namespace sluice::tensorflow
