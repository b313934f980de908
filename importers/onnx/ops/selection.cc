// Ops whose results have as many elements as the data calls for. `Known` limits how much data.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "core/elements.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/indexing.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

Value Flat(Value x) { return Reshape(x, {ElementCount(SizesOf(x))}); }

// Where a vector of bools is true. Only the count must be known ahead of the run.
Value TruePositions(const Invocation& op, Value mask) {
  const Value ones = Cast(mask, kI64);
  const auto count = op.Known(Sum(ones)).item<int64_t>();
  const Value slots = Where(mask, CumSum(ones, 0) - 1, -1);
  const Value positions = primitive::Scatter(Zeros(op, kI64, {count, 1}), slots,
                                             ExpandDims(Positions(mask, 0), 1), "replace");
  return Squeeze(positions, {1});
}

Value ExpandNonZero(const Invocation& op) {
  const Dims sizes = SizesOf(op[0]);
  const auto column = [&](const Dims& numbers) {
    return op.Constant(Tensor::Of({std::ssize(numbers), 1}, numbers));
  };
  const Value positions = TruePositions(op, Flat(Cast(op[0], kBool)));
  return primitive::Rem(primitive::Div(positions, column(RowMajorStrides(sizes))), column(sizes));
}

Value ExpandCompress(const Invocation& op) {
  const Value positions = TruePositions(op, OfRank(op[1], 1, "the condition"));
  return Gather(op.Has("axis") ? op[0] : Flat(op[0]), positions, {.axis = op.Int("axis", 0)});
}

// The numbers of a matrix's rows, with equal rows together, in ascending order.
std::vector<Dims> EqualRows(const Tensor& matrix) {
  return InWideType(matrix.dtype(), [&]<typename Wide>() {
    const auto before = [](const std::vector<Wide>& a, const std::vector<Wide>& b) {
      return std::ranges::lexicographical_compare(
          a, b, [](Wide x, Wide y) { return x < y || (std::isnan(y) && !std::isnan(x)); });
    };
    std::map<std::vector<Wide>, Dims, decltype(before)> groups;
    std::vector<Wide> row(matrix.dims()[1]);
    for (int64_t i = 0; i < matrix.dims()[0]; ++i) {
      ReadElements<Wide>(matrix, i * std::ssize(row), row);
      groups[row].push_back(i);
    }
    std::vector<Dims> ordered;
    for (auto& [key, members] : groups) ordered.push_back(std::move(members));
    return ordered;
  });
}

Values ExpandUnique(const Invocation& op) {
  const Value x = op.Has("axis") ? op[0] : Flat(op[0]);
  const int axis = op.Axis(0, x.rank());
  Dims order = AxisRange(0, x.rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  std::vector<Dims> groups = EqualRows(op.Known(AsMatrix(Transpose(x, order), 1)));
  if (!op.Flag("sorted", true)) std::ranges::sort(groups);
  Dims firsts;
  Dims counts;
  Dims inverse(x.shape()[axis].size());
  for (const Dims& members : groups) {
    for (const int64_t member : members) inverse[member] = std::ssize(firsts);
    firsts.push_back(members.front());
    counts.push_back(std::ssize(members));
  }
  const auto vector = [&](const Dims& numbers) { return op.Constant(Tensor::Vector(numbers)); };
  return std::vector{Gather(x, vector(firsts), {.axis = axis}), vector(firsts), vector(inverse),
                     vector(counts)};
}

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  float area() const { return std::max(high[0] - low[0], 0.0F) * std::max(high[1] - low[1], 0.0F); }
};

Box BoxOf(std::span<const float> numbers, bool has_centre_and_size) {
  Box box;
  for (size_t axis = 0; axis < 2; ++axis) {
    const float a = numbers[axis];
    const float b = numbers[axis + 2];
    box.low[axis] = has_centre_and_size ? a - (b / 2) : std::min(a, b);
    box.high[axis] = has_centre_and_size ? a + (b / 2) : std::max(a, b);
  }
  return box;
}

float IntersectionOverUnion(const Box& a, const Box& b) {
  const Box common = {{std::max(a.low[0], b.low[0]), std::max(a.low[1], b.low[1])},
                      {std::min(a.high[0], b.high[0]), std::min(a.high[1], b.high[1])}};
  return common.area() > 0 ? common.area() / (a.area() + b.area() - common.area()) : 0;
}

Value ExpandNonMaxSuppression(const Invocation& op) {
  const Dims sizes = SizesOf(OfRank(op[1], 3, "the scores"));
  const int64_t count = sizes[2];
  const Tensor boxes = op.Known(OfSizes(op[0], {sizes[0], count, 4}, "the boxes"));
  const Tensor all_scores = op.Known(op[1]);
  const auto setting = [&](size_t input, double fallback) {
    return op.HasInput(input) ? op.KnownNumber(input, "a limit") : fallback;
  };
  const double most = setting(2, 0);
  const double max_overlap = setting(3, 0);
  const double min_score = setting(4, -std::numeric_limits<double>::infinity());

  Dims selected;
  for (int64_t row = 0; row < sizes[0] * sizes[1]; ++row) {
    const int64_t image = row / sizes[1];
    const std::span scores = all_scores.data<float>().subspan(row * count, count);
    Dims candidates = AxisRange(0, count);
    std::erase_if(candidates, [&](int64_t i) { return !(scores[i] > min_score); });
    std::ranges::sort(candidates, {}, [&](int64_t i) { return std::pair(-scores[i], i); });
    std::vector<Box> kept;
    for (const int64_t i : candidates) {
      if (static_cast<double>(kept.size()) >= most) break;
      const Box box = BoxOf(boxes.data<float>().subspan(((image * count) + i) * 4, 4),
                            op.Flag("center_point_box"));
      const auto hides = [&](const Box& other) {
        return IntersectionOverUnion(box, other) > max_overlap;
      };
      if (std::ranges::any_of(kept, hides)) continue;
      kept.push_back(box);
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
