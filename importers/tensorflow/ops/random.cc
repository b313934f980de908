// Random ops. The graph builder draws their noise, as that takes state.

#include "importers/tensorflow/ops/categorical.h"

#include "core/elements.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/searching.h"
#include "ops/slicing.h"
#include "ops/sorting.h"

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

Value SeededNoise(const Expansion& op, const Dims& sizes) {
  constexpr uint64_t kSteps = uint64_t{1} << 53U;
  const Value counters = Cast(primitive::Iota(op.store, ElementCount(sizes)), kU64);
  const Value seed = OfRank(Noise(op), 0, "the seed");
  const Value bits = primitive::RandomBits(Cast(seed * kSteps, kU64), counters);
  return primitive::Reshape(Cast(bits & (kSteps - 1), kF64) / kSteps, sizes);
}

Value ExpandShuffle(const Expansion& op) {
  if (op[0].rank() == 0) return op[0];
  return Gather(op[0], Sort(SeededNoise(op, {op[0].shape()[0].size()})).indices);
}

Value ExpandMultinomial(const Expansion& op) {
  return SampleClasses(op, [&](const Dims& sizes) { return SeededNoise(op, sizes); });
}

const bool kRegistered = RegisterTensorFlowOps({
    {"RandomUniform", "T, dtype -> dtype", Noise, Access::kUniform},
    {"RandomUniformInt", "T, Tout, Tout, f64 -> Tout", ExpandUniformInt, Access::kUniform},
    {"RandomStandardNormal", "T, dtype -> dtype", Noise, Access::kNormal},
    {"TruncatedNormal", "T, dtype -> dtype", Noise, Access::kTruncatedNormal},
    {"RandomShuffle", "T, f64 -> T", ExpandShuffle, Access::kSeeded},
    {"Multinomial", "T, i32, f64 -> output_dtype=i64", ExpandMultinomial, Access::kSeeded},
});

}  // namespace

Value SampleClasses(const Expansion& op, const std::function<Value(const Dims&)>& uniform) {
  const Value logits = Cast(OfRank(op[0], 2, "the logits"), kF64);
  if (logits.shape()[1] == Dim(0)) Fail("shape-mismatch", "there are no classes to draw from");
  const Value is_possible = IsFinite(logits);
  const Value largest = Max(Where(is_possible, logits, LowestValue(kF64)), 1, kKeepDims);
  const Value totals = CumSum(Where(is_possible, Exp(logits - largest), 0), 1);
  const Dims sizes = {logits.shape()[0].size(), KnownInteger(op, 1, "the number of samples")};
  const Value targets = uniform(sizes) * Slice(totals, 1, {.start = -1});
  return Cast(CountBelow(totals, targets, /*or_equal=*/true), IndexType(op, "output_dtype"));
}
}  // namespace sluice::tensorflow
