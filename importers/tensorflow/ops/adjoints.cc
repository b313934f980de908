// Gradient ops that are simply the derivative of another op's expansion.

#include <algorithm>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/autodiff/backward_pass.h"
#include "ops/indexing.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/sorting.h"

namespace sluice::tensorflow {
namespace {

// The gradient of `x`, given that of `forward(others...)` with `x` among them at `position`. That
// op has the attributes of `op`.
Value Pullback(const Expansion& op, std::string_view forward, Value x, std::vector<Operand> others,
               Value gradient, size_t position = 0) {
  RequireDType(x.type(), Accepts::kFloats);
  const Value source = primitive::Reroute(x, {x});  // The gradient may itself depend on `x`.
  others.insert(others.begin() + position, source);
  const Value y = ApplyOp(forward, others, op.attributes);
  const Value seed = Cast(OfSizes(gradient, SizesOf(y), "the gradient"), y.dtype());
  return autodiff::Backpropagate(op.store, {{y, seed}}, {source}).front();
}

Value ImageSize(const Expansion& op, Value images) {
  const Sizes sizes = SizesOf(OfRank(images, 4, "the gradient"));
  return primitive::SizesValue(op.store, {sizes[1], sizes[2]});
}

// The inputs are the gradient, the image, and whatever else the resize takes after its size.
auto OfResize(const char* forward) {
  return [=](const Expansion& op) {
    std::vector<Operand> others = {ImageSize(op, op[0])};
    others.insert(others.end(), op.inputs.begin() + 2, op.inputs.end());
    return Pullback(op, forward, op[1], others, op[0]);
  };
}

Value OfNearestNeighbor(const Expansion& op) {
  Sizes sizes = SizesOf(OfRank(op[0], 4, "the gradient"));
  OfSizes(op[1], {2}, "the size");
  std::ranges::copy(SymbolicIntegers(op, 1, "the size"), sizes.begin() + 1);
  return Pullback(op, "ResizeNearestNeighbor", Zeros(op, op[0].dtype(), sizes),
                  {ImageSize(op, op[0])}, op[0]);
}

Value OfCropAndResize(const Expansion& op) {
  const Value images = Zeros(op, op.Get<DType>("T"), KnownSizes(op, 3));
  return Pullback(op, "CropAndResize", images, {op[1], op[2], ImageSize(op, op[0])}, op[0]);
}

Value OfMirrorPad(const Expansion& op) {
  Sizes sizes = SizesOf(op[0]);
  const auto [low, high] = KnownMargins(op, 1, op[0].rank(), "the paddings");
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] -= low[axis] + high[axis];
  if (IsFloat(op[0].dtype()))
    return Pullback(op, "MirrorPad", Zeros(op, op[0].dtype(), sizes), {op[1]}, op[0]);
  // Only floats have gradients, so others are added up where the padding took them from.
  const Size count = ElementCount(sizes);
  const Value sources =
      ApplyOp("MirrorPad", {primitive::Reshape(primitive::Iota(op.store, count), sizes), op[1]},
              op.attributes);
  return primitive::Reshape(
      Scatter(Zeros(op, op[0].dtype(), {count}), sources, op[0], Combine::kAdd), sizes);
}

auto OfSparseSegments(const char* forward) {
  return [=](const Expansion& op) {
    RequireMinimumRank(op[0].type(), 1, "the gradient");
    Dims sizes = SizesOf(op[0]);
    const Value segments =
        op.Constant(std::exchange(sizes[0], KnownInteger(op, 3, "the row count")));
    return Pullback(op, forward, Zeros(op, op[0].dtype(), sizes), {op[1], op[2], segments}, op[0]);
  };
}

// The gradient's rows that are not zero, and their numbers.
auto OfSparseSegmentsByRow(const char* dense) {
  return [=](const Expansion& op) -> Values {
    const Value rows = ApplyOp("Unique", {Sort(op[1]).values}, {{"out_idx", kI64}});
    const Value all = ApplyOp(dense, {op.inputs.begin(), op.inputs.end()}, op.attributes);
    return std::vector{Gather(all, rows), rows};
  };
}

// A gradient op is linear in the gradient that it takes, so any value of that will do.
auto OfMaxPoolGrad(const char* forward) {
  return [=](const Expansion& op) {
    std::vector<Operand> others(op.inputs.begin(), op.inputs.end());
    others.erase(others.begin() + 2);
    return Pullback(op, forward, ZerosLike(op[1]), others, op[2], 2);
  };
}

Value OfMaxPoolGradWithArgmax(const Expansion& op) {
  return Pullback(op, "MaxPoolGradWithArgmax", Zeros(op, op[0].dtype(), SizesOf(op[2])),
                  {op[0], op[2]}, op[1], 1);
}

Value OfBoxes(const Expansion& op) {
  return Pullback(op, "CropAndResize", op[2], {op[1], op[3], ImageSize(op, op[0])}, op[0], 1);
}

// The default's gradient is that of the places which no value took.
Values OfFillEmptyRows(const Expansion& op) {
  const Value places = OfRank(op[0], 1, "the index map");
  const Value gradient = OfRank(op[1], 1, "the gradient");
  return std::vector{Gather(gradient, places),
                     Sum(Scatter(gradient, places, Zeros(op, gradient.dtype(), SizesOf(places))))};
}

constexpr const char* kByRow = "T, Tidx, Tsegmentids, i32 -> output:T, sorted_unique_indices:Tidx";
constexpr const char* kOfSegments = "T, Tidx, Tsegmentids, i32 -> T";

const bool kRegistered = RegisterTensorFlowOps({
    {"ResizeBilinearGrad", "f32, T -> T", OfResize("ResizeBilinear")},
    {"ResizeBicubicGrad", "f32, T -> T", OfResize("ResizeBicubic")},
    {"ScaleAndTranslateGrad", "T, T, f32, f32 -> T", OfResize("ScaleAndTranslate")},
    {"ResizeNearestNeighborGrad", "T, i32 -> T", OfNearestNeighbor},
    {"CropAndResizeGradImage", "f32, f32, i32, i32 -> T", OfCropAndResize},
    {"CropAndResizeGradBoxes", "f32, T, f32, i32 -> f32", OfBoxes},
    {"MaxPoolGradGrad", "T, T, T -> T", OfMaxPoolGrad("MaxPoolGrad")},
    {"MaxPoolGradGradV2", "T, T, T, i32, i32 -> T", OfMaxPoolGrad("MaxPoolGradV2")},
    {"MaxPool3DGradGrad", "T, T, T -> T", OfMaxPoolGrad("MaxPool3DGrad")},
    {"MaxPoolGradGradWithArgmax", "T, T, Targmax -> T", OfMaxPoolGradWithArgmax},
    {"SparseFillEmptyRowsGrad", "i64, T -> d_values:T, d_default_value:T", OfFillEmptyRows},
    {"SparseSegmentSumGradV2", kByRow, OfSparseSegmentsByRow("SparseSegmentSumGrad")},
    {"SparseSegmentMeanGradV2", kByRow, OfSparseSegmentsByRow("SparseSegmentMeanGrad")},
    {"SparseSegmentSqrtNGradV2", kByRow, OfSparseSegmentsByRow("SparseSegmentSqrtNGrad")},
    {"LRNGrad", "T, T, T -> T",
     [](const Expansion& op) { return Pullback(op, "LRN", op[1], {}, op[0]); }},
    {"MirrorPadGrad", "T, Tpaddings -> T", OfMirrorPad},
    {"SparseSegmentSumGrad", kOfSegments, OfSparseSegments("SparseSegmentSumWithNumSegments")},
    {"SparseSegmentMeanGrad", kOfSegments, OfSparseSegments("SparseSegmentMeanWithNumSegments")},
    {"SparseSegmentSqrtNGrad", kOfSegments, OfSparseSegments("SparseSegmentSqrtNWithNumSegments")},
});

}  // namespace
}  // namespace sluice::tensorflow
