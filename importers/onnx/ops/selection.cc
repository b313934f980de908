// Ops whose results have as many elements as the data calls for.

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/indexing.h"
#include "ops/selection_by_data.h"

namespace sluice::onnx {
namespace {

Value Flat(Value x) { return Reshape(x, {ElementCount(SizesOf(x))}); }

Value ExpandNonZero(const Invocation& op) { return TrueCoordinates(op, Cast(op[0], kBool)); }

Value ExpandCompress(const Invocation& op) {
  const Value x = op.Has("axis") ? op[0] : Flat(op[0]);
  const int axis = op.Axis(0, x.rank());
  const Value positions = TruePositions(op, OfRank(op[1], 1, "the condition"));
  return SizeAt(op[1], 0) <= SizeAt(x, axis) ? GatherSelected(x, positions, axis)
                                             : Gather(x, positions, {.axis = axis});
}

Values ExpandUnique(const Invocation& op) {
  const Value x = op.Has("axis") ? op[0] : Flat(op[0]);
  const int axis = op.Axis(0, x.rank());
  const auto [firsts, counts, inverse] =
      FindDistinctRows(op, AsMatrix(WithAxisMoved(x, axis, 0), 1), op.Flag("sorted", true));
  return std::vector{GatherSelected(x, firsts, axis), firsts, inverse, counts};
}

Value ExpandNonMaxSuppression(const Invocation& op) {
  const Sizes sizes = SizesOf(OfRank(op[1], 3, "the scores"));
  const auto limit = [&](size_t input, Value fallback) {
    return op.HasInput(input) ? op.Scalar(input, "a limit") : fallback;
  };
  return SuppressOverlaps(op, OfSizes(op[0], {sizes[0], sizes[2], 4}, "the boxes"), op[1],
                          {.most = limit(2, op.Constant(0)),
                           .max_overlap = limit(3, op.Constant(0)),
                           .min_score = limit(4, Value()),
                           .has_centres_and_sizes = op.Flag("center_point_box")});
}

const bool kRegistered = RegisterOnnxOps({
    {"NonZero", 9, "_ -> i64", "", ExpandNonZero},
    {"Compress", 9, "T, bool -> T", "axis", ExpandCompress},
    {"Unique", 11, "T -> T, i64, i64, i64", "axis sorted", ExpandUnique},
    {"NonMaxSuppression", 10, "f32, f32, i64?, f32?, f32? -> i64", "center_point_box",
     ExpandNonMaxSuppression},
});

}  // namespace
}  // namespace sluice::onnx
