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
  const Value positions = TruePositions(op, OfRank(op[1], 1, "the condition"));
  return Gather(op.Has("axis") ? op[0] : Flat(op[0]), positions, {.axis = op.Int("axis", 0)});
}

Values ExpandUnique(const Invocation& op) {
  const Value x = op.Has("axis") ? op[0] : Flat(op[0]);
  const int axis = op.Axis(0, x.rank());
  const auto [firsts, counts, inverse] =
      FindDistinctRows(op.Known(AsMatrix(WithAxisMoved(x, axis, 0), 1)), op.Flag("sorted", true));
  const auto vector = [&](const Dims& numbers) { return op.Constant(Tensor::Vector(numbers)); };
  return std::vector{Gather(x, vector(firsts), {.axis = axis}), vector(firsts), vector(inverse),
                     vector(counts)};
}

Value ExpandNonMaxSuppression(const Invocation& op) {
  const Dims sizes = SizesOf(OfRank(op[1], 3, "the scores"));
  const int64_t count = sizes[2];
  const Tensor boxes = op.Known(OfSizes(op[0], {sizes[0], count, 4}, "the boxes"));
  const Tensor all_scores = op.Known(op[1]);
  const auto setting = [&](size_t input, double fallback) {
    return op.HasInput(input) ? op.KnownNumber(input, "a limit") : fallback;
  };
  const Suppression rules = {.most = setting(2, 0),
                             .max_overlap = setting(3, 0),
                             .min_score = setting(4, Suppression().min_score),
                             .has_centres_and_sizes = op.Flag("center_point_box")};

  Dims selected;
  for (int64_t row = 0; row < sizes[0] * sizes[1]; ++row) {
    const int64_t image = row / sizes[1];
    const std::span scores = all_scores.data<float>().subspan(row * count, count);
    for (const int64_t i : SuppressOverlaps(
             boxes.data<float>().subspan(image * count * 4, count * 4), scores, rules)) {
      selected.insert(selected.end(), {image, row % sizes[1], i});
    }
  }
  return op.Constant(Tensor::Of({std::ssize(selected) / 3, 3}, selected));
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
