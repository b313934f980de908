// Python's indexing, `x[1, None, ..., ::-2]`, as TensorFlow encodes it: an entry for each item in
// the brackets, and masks whose bits say what kind of item it is.

#include <algorithm>
#include <bit>

#include "frontend/node.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/positions.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

constexpr size_t kMaxItems = 63;

class Selection {
 public:
  // The items are in inputs 1 to 3 of `op`, and select from a tensor of sizes `source`.
  Selection(const Expansion& op, Sizes source) : source_(std::move(source)) {
    RequireDType(op[1].type(), Accepts::kIntegers, "the starts");
    if (op[1].rank() != 0) OfRank(op[1], 1, "the starts");
    const int64_t count = ElementCount(SizesOf(op[1]));
    OfSizes(op[2], {count}, "the ends");
    const Dims strides = KnownIntegers(op, 3, count, "the strides");
    if (strides.size() > kMaxItems) Fail("invalid-argument", "a slice has too many indices");
    const auto mask = [&](const char* name) {
      const auto bits = static_cast<uint64_t>(op.attributes.GetOr<int64_t>(name, 0));
      return bits & ((uint64_t{1} << strides.size()) - 1);
    };
    const uint64_t ellipsis = mask("ellipsis_mask");
    const uint64_t new_axes = mask("new_axis_mask") & ~ellipsis;
    if (std::popcount(ellipsis) > 1) Fail("invalid-argument", "a slice has two ellipses");
    const int64_t indexed = count - std::popcount(ellipsis | new_axes);
    if (indexed > std::ssize(source_)) {
      Fail("shape-mismatch", "cannot index %d axes of a tensor of shape %s", indexed,
           ToString(source_));
    }

    for (size_t i = 0; i < strides.size(); ++i) {
      const auto is_in = [&](uint64_t bits) { return ((bits >> i) & 1U) != 0; };
      if (is_in(ellipsis)) {
        for (int64_t n = indexed; n < std::ssize(source_); ++n) AddRange();
      } else if (is_in(new_axes)) {
        result_.emplace_back(1);
      } else if (is_in(mask("shrink_axis_mask"))) {
        AddIndex(op, ElementOf(op[1], i), strides[i]);
      } else {
        const auto bound = [&](size_t input, const char* name) -> std::optional<Size> {
          if (is_in(mask(name))) return std::nullopt;
          return op.KnownSymbolically(ElementOf(op[input], i)).front();
        };
        AddRange(bound(1, "begin_mask"), bound(2, "end_mask"), strides[i]);
      }
    }
    while (counts_.size() < source_.size()) AddRange();
  }

  Value Take(Value x) const {
    const bool is_whole = Same(counts_, source_) && steps_ == Dims(steps_.size(), 1);
    x = Reshape(is_whole ? x : primitive::Slice(x, starts_, steps_, counts_), result_);
    for (size_t i = picks_.size(); i-- > 0;)
      x = Gather(x, picks_[i].second, {.axis = picks_[i].first});
    return x;
  }

  // The adjoint: zeros, with `part` in the selected places.
  Value Spread(Value part) const {
    // Gaps are made by adding windows, which takes numbers.
    if (part.dtype() == kBool) return Cast(Spread(Cast(part, kI32)), kBool);
    for (const auto& [axis, index] : picks_) {
      const Value places = primitive::Iota(*index.node()->store, result_[axis]);
      part = ExpandDims(part, axis);
      part = Where(Equal(AlongAxis(places, axis, part.rank()), index), part, 0);
    }
    Value x = Reshape(OfSizes(part, result_, "the gradient"), counts_);
    Dims low = starts_;
    Sizes high(source_.size());
    for (int axis = 0; axis < std::ssize(source_); ++axis) {
      const int64_t step = std::abs(steps_[axis]);
      const Size span = ((counts_[axis] - 1) * step) + 1;
      if (steps_[axis] < 0) {
        x = Reverse(x, axis);
        low[axis] = low[axis] - (span - 1);
      }
      if (step > 1) x = primitive::OverlapAdd(ExpandDims(x, axis + 1), axis, span, step, 1);
      high[axis] = source_[axis] - low[axis] - span;
    }
    return primitive::Pad(x, primitive::Filled(x, 0, {}), low, high);
  }

 private:
  void Add(Size start, int64_t step, Size count) {
    starts_.push_back(count > 0 ? start : Size());
    steps_.push_back(count > 1 ? step : 1);
    counts_.push_back(count);
  }

  void AddIndex(const Expansion& op, Value position, int64_t stride) {
    const Size size = source_[counts_.size()];
    if (stride < 1) Fail("invalid-argument", "a single index cannot have the stride %d", stride);
    const std::optional<Size> known = IntegerIfKnown(op, position);
    if (!known) {
      position = Cast(position, kI64);
      picks_.emplace_back(
          std::ssize(result_),
          Where(position < 0, position + primitive::SizeLike(position, size), position));
      return AddRange();
    }
    const Size index = *known;
    if (index < -size || index >= size) {
      Fail("index-out-of-range", "the index %d is out of range for axis %d of the shape %s",
           int64_t{index}, counts_.size(), ToString(source_));
    }
    Add(index < 0 ? index + size : index, 1, 1);
  }

  void AddRange(std::optional<Size> from = {}, std::optional<Size> to = {}, int64_t stride = 1) {
    if (stride == 0) Fail("invalid-argument", "a slice's step cannot be zero");
    const Size size = source_[counts_.size()];
    const int64_t step = std::clamp(stride, -kMaxElements, kMaxElements);
    const Size least = step > 0 ? 0 : -1;
    const auto position = [&](std::optional<Size> given, bool at_low_end) {
      if (!given) return at_low_end ? least : least + size;
      return std::clamp(*given < 0 ? *given + size : *given, least, least + size);
    };
    const Size start = position(from, step > 0);
    const Size stop = position(to, step < 0);
    const Size distance = std::max<Size>(step > 0 ? stop - start : start - stop, 0);
    Add(start, step, (distance + std::abs(step) - 1) / std::abs(step));
    result_.push_back(counts_.back());
  }

  Sizes source_;
  Sizes starts_;  // These three have an entry for each axis of the source.
  Dims steps_;
  Sizes counts_;
  Sizes result_;
  // Axes of that which are taken whole at first, and then indexed during the run.
  std::vector<std::pair<int, Value>> picks_;
};

Value ExpandUpdate(const Expansion& op) {
  const Dims sizes = SizesOf(op[0]);
  const int64_t count = ElementCount(sizes);
  const Value positions =
      Selection(op, sizes).Take(primitive::Reshape(primitive::Iota(op.store, count), sizes));
  const Value updates = BroadcastTo(op[4], SizesOf(positions));
  return primitive::Reshape(Scatter(primitive::Reshape(op[0], {count}), positions, updates), sizes);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"TensorStridedSliceUpdate", "T, Index, Index, Index, T -> T", ExpandUpdate},
    {"StridedSlice", "T, Index, Index, Index -> T",
     [](const Expansion& op) { return Selection(op, SizesOf(op[0])).Take(op[0]); }},
    {"StridedSliceGrad", "Index, Index, Index, Index, T -> T",
     [](const Expansion& op) { return Selection(op, KnownSizes(op, 0)).Spread(op[4]); }},
});

}  // namespace
}  // namespace sluice::tensorflow
