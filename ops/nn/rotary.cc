#include "ops/nn/rotary.h"

#include <cmath>

#include "ops/array.h"
#include "ops/nn/layer_builder.h"
#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/shape_rules.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr Attr<double> kBaseAttr("base");
constexpr Attr<bool> kInterleavedAttr("interleaved");

TensorType InferRotary(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats);
  RequireMinimumRank(op[0], 2);
  RequireDType(op[1], Accepts::kIntegers, "the positions");
  nn::RequirePositiveNumber(op.Get(kBaseAttr), "the base");
  if (op[0].shape[-1].is_known() && op[0].shape[-1].size() % 2 != 0)
    Fail("shape-mismatch", "the last axis of %s must be even, to be turned in pairs",
         ToString(op[0]));
  const Shape steps = WithoutLastAxes(op[0].shape, 1);
  if (!MayAgree(BroadcastShapes(steps, op[1].shape), steps))
    Fail("shape-mismatch", "the positions %s do not fit %s", ToString(op[1]), ToString(op[0]));
  return op[0];
}

Value ExpandRotary(const Expansion& op) {
  const int64_t pairs = SizeAt(op[0], -1) / 2;
  std::vector<double> rates(pairs);
  for (int64_t i = 0; i < pairs; ++i)
    rates[i] = std::pow(op.Get(kBaseAttr), -static_cast<double>(i) / static_cast<double>(pairs));
  // In f32, a late position's angle would lose most of its fraction.
  const Value angles = ExpandDims(Cast(op[1], kF64), -1) * Tensor::Vector(rates);
  const int axis = op.Get(kInterleavedAttr) ? -1 : -2;
  return InAtLeastF32(op[0], [&](Value x) {
    Sizes sizes = SizesOf(x);
    sizes.back() = pairs;
    sizes.insert(sizes.end() + axis + 1, 2);
    const Value paired = primitive::Reshape(x, sizes);
    const Value cos = ExpandDims(Cast(Cos(angles), x.dtype()), axis);
    const Value sin = Cast(Sin(angles), x.dtype());
    return primitive::Reshape((paired * cos) + (Reverse(paired, axis) * Stack({-sin, sin}, axis)),
                              SizesOf(x));
  });
}

const OpDef& kRotary =
    RegisterComposite("RotaryEmbedding", {kBaseAttr, kInterleavedAttr}, InferRotary, ExpandRotary);

}  // namespace

Value RotaryEmbedding(Value x, Value positions, const RotaryOptions& options, Location location) {
  return Apply(kRotary, {x, positions},
               {{kBaseAttr, options.base}, {kInterleavedAttr, options.interleaved}}, location);
}

}  // namespace sluice
