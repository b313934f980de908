// Python's indexing, `x[1, None, ..., ::-2]`, as TensorFlow encodes it: an entry for each item in
// the brackets, and masks whose bits say what kind of item it is.

#include <algorithm>
#include <bit>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"
#include "ops/type_rules.h"

namespace sluice::tensorflow {
namespace {

constexpr size_t kMaxItems = 63;

class Selection {
 public:
  // The items are in inputs 1 to 3 of `op`, and select from a tensor of sizes `source`.
  Selection(const Expansion& op, Dims source) : source_(std::move(source)) {
    const Dims begins = KnownIntegers(op, 1, "the starts");
    const Dims ends = KnownIntegers(op, 2, std::ssize(begins), "the ends");
    const Dims strides = KnownIntegers(op, 3, std::ssize(begins), "the strides");
    if (begins.size() > kMaxItems) Fail("invalid-argument", "a slice has too many indices");
    const auto mask = [&](const char* name) {
      const auto bits = static_cast<uint64_t>(op.attributes.GetOr<int64_t>(name, 0));
      return bits & ((uint64_t{1} << begins.size()) - 1);
    };
    const uint64_t ellipsis = mask("ellipsis_mask");
    const uint64_t new_axes = mask("new_axis_mask") & ~ellipsis;
    if (std::popcount(ellipsis) > 1) Fail("invalid-argument", "a slice has two ellipses");
    const int64_t indexed = std::ssize(begins) - std::popcount(ellipsis | new_axes);
    if (indexed > std::ssize(source_)) {
      Fail("shape-mismatch", "cannot index %d axes of a tensor of shape %s", indexed,
           ToString(source_));
    }

    for (size_t i = 0; i < begins.size(); ++i) {
      const auto is_in = [&](uint64_t bits) { return ((bits >> i) & 1U) != 0; };
      if (is_in(ellipsis)) {
        for (int64_t n = indexed; n < std::ssize(source_); ++n) AddRange({});
      } else if (is_in(new_axes)) {
        result_.push_back(1);
      } else if (is_in(mask("shrink_axis_mask"))) {
        AddIndex(begins[i], strides[i]);
      } else {
        AddRange({is_in(mask("begin_mask")) ? std::nullopt : std::optional(begins[i]),
                  is_in(mask("end_mask")) ? std::nullopt : std::optional(ends[i]), strides[i]});
      }
    }
    while (counts_.size() < source_.size()) AddRange({});
  }

  Value Take(Value x) const {
    const bool is_whole = counts_ == source_ && steps_ == Dims(steps_.size(), 1);
    return Reshape(is_whole ? x : primitive::Slice(x, starts_, steps_, counts_), result_);
  }

  // The adjoint: zeros, with `part` in the selected places.
  Value Spread(Value part) const {
    Value x = Reshape(OfSizes(part, result_, "the gradient"), counts_);
    Dims low = starts_;
    Dims high(source_.size());
    for (int axis = 0; axis < std::ssize(source_); ++axis) {
      const int64_t step = std::abs(steps_[axis]);
      const int64_t span = ((counts_[axis] - 1) * step) + 1;
      if (steps_[axis] < 0) {
        x = Reverse(x, axis);
        low[axis] -= span - 1;
      }
      if (step > 1) x = primitive::OverlapAdd(ExpandDims(x, axis + 1), axis, span, step, 1);
      high[axis] = source_[axis] - low[axis] - span;
    }
    return Pad(x, low, high);
  }

 private:
  void Add(int64_t start, int64_t step, int64_t count) {
    starts_.push_back(count > 0 ? start : 0);
    steps_.push_back(count > 1 ? step : 1);
    counts_.push_back(count);
  }

  void AddIndex(int64_t index, int64_t stride) {
    const int64_t size = source_[counts_.size()];
    if (stride < 1) Fail("invalid-argument", "a single index cannot have the stride %d", stride);
    if (index < -size || index >= size) {
      Fail("index-out-of-range", "the index %d is out of range for axis %d of the shape %s", index,
           counts_.size(), ToString(source_));
    }
    Add(index < 0 ? index + size : index, 1, 1);
  }

  void AddRange(const SliceRange& range) {
    if (range.step == 0) Fail("invalid-argument", "a slice's step cannot be zero");
    const int64_t size = source_[counts_.size()];
    const int64_t step = std::clamp(range.step, -kMaxElements, kMaxElements);
    const int64_t least = step > 0 ? 0 : -1;
    const auto position = [&](std::optional<int64_t> given, bool at_low_end) {
      if (!given) return at_low_end ? least : least + size;
      return std::clamp(*given < 0 ? *given + size : *given, least, least + size);
    };
    const int64_t start = position(range.start, step > 0);
    const int64_t stop = position(range.stop, step < 0);
    const int64_t distance = std::max<int64_t>(step > 0 ? stop - start : start - stop, 0);
    Add(start, step, (distance + std::abs(step) - 1) / std::abs(step));
    result_.push_back(counts_.back());
  }

  Dims source_;
  Dims starts_;  // These three have an entry for each axis of the source.
  Dims steps_;
  Dims counts_;
  Dims result_;
};

const bool kRegistered = RegisterTensorFlowOps({
    {"StridedSlice", "T, Index, Index, Index -> T",
     [](const Expansion& op) { return Selection(op, SizesOf(op[0])).Take(op[0]); }},
    {"StridedSliceGrad", "Index, Index, Index, Index, T -> T",
     [](const Expansion& op) { return Selection(op, KnownSizes(op, 0)).Spread(op[4]); }},
});

}  // namespace
}  // namespace sluice::tensorflow
