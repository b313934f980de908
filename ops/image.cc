// All of image.h but `Resize`.

#include "ops/image.h"

#include <algorithm>

#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kBlockAttr("block");
constexpr Attr<int64_t> kRadiusAttr("radius");
constexpr Attr<double> kBiasAttr("bias");
constexpr Attr<double> kAlphaAttr("alpha");
constexpr Attr<double> kBetaAttr("beta");

constexpr int64_t kMaxBlock = int64_t{1} << 20;

int64_t CheckedBlock(const Inference& op) {
  const int64_t block = op.Get(kBlockAttr);
  if (block < 1 || block > kMaxBlock) {
    Fail("invalid-argument", "the block size %d must lie between 1 and 2^20", block);
  }
  if (op[0].shape.has_rank() && op[0].shape.rank() != 4) {
    Fail("shape-mismatch", "the operand must be [batch, height, width, channels], but is %s",
         ToString(op[0]));
  }
  return block;
}

Dim Times(const TensorType& x, int axis, int64_t factor) {
  return x.shape[axis].is_known() ? Dim(ElementCount(Sizes{x.shape[axis].symbolic_size(), factor}))
                                  : Dim();
}

Dim Divided(const TensorType& x, int axis, int64_t divisor) {
  if (!x.shape[axis].is_known()) return {};
  if (x.shape[axis].symbolic_size() % divisor > 0) {
    Fail("shape-mismatch", "axis %d of %s is not a multiple of %d", axis, ToString(x), divisor);
  }
  return x.shape[axis].symbolic_size() / divisor;
}

// Both moves swap the middle axes of a six-dimensional view.
Value SwapMiddle(Value x, const Sizes& view, const Sizes& result) {
  const Value swapped = primitive::Transpose(primitive::Reshape(x, view), {0, 1, 3, 2, 4, 5});
  return primitive::Reshape(swapped, result);
}

TensorType InferSpaceToDepth(const Inference& op) {
  const int64_t b = CheckedBlock(op);
  const TensorType& x = op[0];
  return {x.dtype, {x.shape[0], Divided(x, 1, b), Divided(x, 2, b), Times(x, 3, b * b)}};
}

Value ExpandSpaceToDepth(const Expansion& op) {
  const int64_t b = op.Get(kBlockAttr);
  const Sizes x = SizesOf(op[0]);
  return SwapMiddle(op[0], {x[0], x[1] / b, b, x[2] / b, b, x[3]},
                    {x[0], x[1] / b, x[2] / b, b * b * x[3]});
}

TensorType InferDepthToSpace(const Inference& op) {
  const int64_t b = CheckedBlock(op);
  const TensorType& x = op[0];
  return {x.dtype, {x.shape[0], Times(x, 1, b), Times(x, 2, b), Divided(x, 3, b * b)}};
}

Value ExpandDepthToSpace(const Expansion& op) {
  const int64_t b = op.Get(kBlockAttr);
  const Sizes x = SizesOf(op[0]);
  const int64_t channels = x[3] / (b * b);
  return SwapMiddle(op[0], {x[0], x[1], x[2], b, b, channels},
                    {x[0], x[1] * b, x[2] * b, channels});
}

TensorType InferLocalResponse(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats);
  RequireMinimumRank(op[0], 1);
  if (const int64_t radius = op.Get(kRadiusAttr); radius < 0) {
    Fail("invalid-argument", "the radius %d is negative", radius);
  }
  return op[0];
}

Value ExpandLocalResponse(const Expansion& op) {
  const int64_t radius = std::min(op.Get(kRadiusAttr), op[0].shape()[-1].size());
  Dims margin(op[0].rank(), 0);
  margin.back() = radius;
  return InAtLeastF32(op[0], [&](Value x) {
    const Value neighbours =
        primitive::Windows(Pad(Square(x), margin, margin), x.rank() - 1, (2 * radius) + 1, 1, 1);
    const Value scale = op.Get(kBiasAttr) + (op.Get(kAlphaAttr) * Sum(neighbours, -1));
    return x * Pow(scale, -op.Get(kBetaAttr));
  });
}

const OpDef& kSpaceToDepth =
    RegisterComposite("SpaceToDepth", {kBlockAttr}, InferSpaceToDepth, ExpandSpaceToDepth);
const OpDef& kDepthToSpace =
    RegisterComposite("DepthToSpace", {kBlockAttr}, InferDepthToSpace, ExpandDepthToSpace);
const OpDef& kLocalResponse =
    RegisterComposite("LocalResponseNormalization", {kAlphaAttr, kBetaAttr, kBiasAttr, kRadiusAttr},
                      InferLocalResponse, ExpandLocalResponse);

}  // namespace

Value SpaceToDepth(Value x, int64_t block, Location location) {
  return Apply(kSpaceToDepth, {x}, {{kBlockAttr, block}}, location);
}

Value DepthToSpace(Value x, int64_t block, Location location) {
  return Apply(kDepthToSpace, {x}, {{kBlockAttr, block}}, location);
}

Value LocalResponseNormalization(Value x, const LocalResponseOptions& options, Location location) {
  return Apply(kLocalResponse, {x},
               {{kRadiusAttr, options.radius},
                {kBiasAttr, options.bias},
                {kAlphaAttr, options.alpha},
                {kBetaAttr, options.beta}},
               location);
}

}  // namespace sluice
