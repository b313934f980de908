#include "ops/selection_by_data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/elements.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

// Numbers that compare as the strings do.
Tensor Ranks(const Tensor& strings) {
  std::vector<std::string_view> sorted(strings.strings().begin(), strings.strings().end());
  std::ranges::sort(sorted);
  Dims ranks;
  for (const std::string_view text : strings.strings())
    ranks.push_back(std::ranges::lower_bound(sorted, text) - sorted.begin());
  return Tensor::Of(strings.dims(), ranks);
}

// The numbers of a matrix's rows, with equal rows together, in ascending order.
std::vector<Dims> EqualRows(const Tensor& matrix) {
  if (matrix.dtype() == kString) return EqualRows(Ranks(matrix));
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

Dims PositionsIn(const Tensor& mask) {
  const std::span<const bool> elements = mask.data<bool>();
  Dims positions;
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (elements[i]) positions.push_back(i);
  }
  return positions;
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

}  // namespace

Value TruePositions(const Expansion& op, Value mask) {
  return op.Constant(Tensor::Vector(PositionsIn(op.Known(mask))));
}

Value TrueCoordinates(const Expansion& op, Value mask) {
  const Tensor known = op.Known(mask);
  const Dims positions = PositionsIn(known);
  const Dims strides = RowMajorStrides(known.dims());
  Tensor coordinates = Tensor::Uninitialized(kI64, {known.rank(), std::ssize(positions)});
  auto next = coordinates.mutable_data<int64_t>().begin();
  for (int axis = 0; axis < known.rank(); ++axis) {
    for (const int64_t position : positions)
      *next++ = position / strides[axis] % known.dims()[axis];
  }
  return op.Constant(coordinates);
}

DistinctRows FindDistinctRows(const Tensor& matrix, bool sorted) {
  std::vector<Dims> groups = EqualRows(matrix);
  if (!sorted) std::ranges::sort(groups);
  DistinctRows rows = {.inverse = Dims(matrix.dims()[0])};
  for (const Dims& members : groups) {
    for (const int64_t member : members) rows.inverse[member] = std::ssize(rows.firsts);
    rows.firsts.push_back(members.front());
    rows.counts.push_back(std::ssize(members));
  }
  return rows;
}

float OverlapOf(std::span<const float> a, std::span<const float> b) {
  return IntersectionOverUnion(BoxOf(a, false), BoxOf(b, false));
}

Dims SuppressOverlaps(std::span<const float> boxes, std::span<const float> scores,
                      const Suppression& rules) {
  Dims candidates = AxisRange(0, std::ssize(scores));
  std::erase_if(candidates, [&](int64_t i) { return !(scores[i] > rules.min_score); });
  std::ranges::sort(candidates, {}, [&](int64_t i) { return std::pair(-scores[i], i); });
  std::vector<Box> kept;
  Dims selected;
  for (const int64_t i : candidates) {
    if (static_cast<double>(kept.size()) >= rules.most) break;
    const Box box = BoxOf(boxes.subspan(i * 4, 4), rules.has_centres_and_sizes);
    const auto hides = [&](const Box& other) {
      return IntersectionOverUnion(box, other) > rules.max_overlap;
    };
    if (std::ranges::any_of(kept, hides)) continue;
    kept.push_back(box);
    selected.push_back(i);
  }
  return selected;
}

}  // namespace sluice
