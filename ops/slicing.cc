#include "ops/slicing.h"

#include <algorithm>
#include <limits>

#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kStartAttr("start");
constexpr Attr<int64_t> kStopAttr("stop");
constexpr Attr<int64_t> kStepAttr("step");
constexpr Attr<int64_t> kCountAttr("count");
constexpr Attr<Dims> kSizesAttr("sizes");
constexpr Attr<Dims> kLowAttr("low");
constexpr Attr<Dims> kHighAttr("high");
constexpr Attr<bool> kRepeatEdgeAttr("repeat_edge");

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
constexpr int64_t kBeforeStart = -kEnd;
constexpr int kMaxParts = 1 << 20;

struct Run {
  Size start;
  int64_t step;
  Size count;
};

Run Resolve(Size start, Size stop, int64_t step, Size size) {
  step = std::clamp(step, -kMaxElements, kMaxElements);
  const auto position = [&](Size given) {
    // This spares a guard where the end is far beyond any size.
    if (given < -kMaxElements) return Size(step > 0 ? 0 : -1);
    return std::clamp<Size>(given < 0 ? given + size : given, step > 0 ? 0 : -1,
                            step > 0 ? size : size - 1);
  };
  const Size distance = (position(stop) - position(start)) * (step > 0 ? 1 : -1);
  if (distance <= 0) return {0, 1, 0};
  const Size count = ((distance - 1) / std::abs(step)) + 1;
  return {position(start), count > 1 ? step : 1, count};
}

Run Resolve(const Attributes& range, Size size) {
  return Resolve(range.Get(kStartAttr), range.Get(kStopAttr), range.Get(kStepAttr), size);
}

Value Take(Value x, int axis, const Run& run) {
  Sizes shape = SizesOf(x);
  Sizes starts(shape.size(), 0);
  Dims steps(shape.size(), 1);
  starts[axis] = run.start;
  steps[axis] = run.step;
  shape[axis] = run.count;
  return primitive::Slice(x, starts, steps, shape);
}

void RequireStep(int64_t step) {
  if (step == 0) Fail("invalid-argument", "a slice's step cannot be zero");
}

TensorType InferSlice(const Inference& op) {
  const int64_t axis = op.Get(kAxisAttr);
  const int64_t step = op.Get(kStepAttr);
  RequireStep(step);
  Dim dim = op[0].shape[axis];
  const int64_t start = op.Get(kStartAttr);
  const int64_t stop = op.Get(kStopAttr);
  const bool whole = (step == 1 && start == 0 && stop == kEnd) ||
                     (step == -1 && start == -1 && stop == kBeforeStart);
  if (!whole) dim = dim.is_known() ? Dim(Resolve(op.attributes, dim.symbolic_size()).count) : Dim();
  return {op[0].dtype, WithDim(op[0].shape, axis, dim)};
}

Value ExpandSlice(const Expansion& op) {
  const int axis = NormalizeAxis(op.Get(kAxisAttr), op[0].rank());
  return Take(op[0], axis, Resolve(op.attributes, SizeAt(op[0], axis)));
}

const OpDef& kSlice = RegisterComposite("Slice", {kAxisAttr, kStartAttr, kStepAttr, kStopAttr},
                                        InferSlice, ExpandSlice);

Types InferSplit(const Inference& op) {
  const int64_t axis = op.Get(kAxisAttr);
  const int64_t count = op.Get(kCountAttr);
  const Dim dim = op[0].shape[axis];
  if (count < 1 || count > kMaxParts || (dim.is_known() && dim.symbolic_size() % count != 0)) {
    Fail("shape-mismatch", "cannot split axis %d of %s into %d equal parts", axis, ToString(op[0]),
         count);
  }
  const Shape part =
      WithDim(op[0].shape, axis, dim.is_known() ? Dim(dim.symbolic_size() / count) : Dim());
  return std::vector<TensorType>(count, {op[0].dtype, part});
}

Values ExpandSplit(const Expansion& op) {
  const int64_t axis = op.Get(kAxisAttr);
  const int64_t count = op.Get(kCountAttr);
  const Size size = SizeAt(op[0], axis) / count;
  Values parts;
  for (int64_t i = 0; i < count; ++i)
    parts.push_back(SliceBySizes(op[0], axis, i * size, (i + 1) * size));
  return parts;
}

const OpDef& kSplit = RegisterComposite("Split", {kAxisAttr, kCountAttr}, InferSplit, ExpandSplit);

// The size of each part, along an axis of that extent.
std::vector<Dim> PartSizes(const Dims& sizes, const Dim& extent) {
  Size total = 0;
  for (const int64_t size : sizes) total += size == -1 ? 0 : ElementCount(Dims{size});
  const int64_t open = std::ranges::count(sizes, -1);
  if (sizes.empty() || open > 1)
    Fail("invalid-argument", "a split needs sizes, and at most one may be -1");
  if (extent.is_known() &&
      (open > 0 ? extent.symbolic_size() < total : extent.symbolic_size() != total))
    Fail("shape-mismatch", "cannot split %s into parts of %s", CountOf(extent.size(), "element"),
         ToString(sizes));
  std::vector<Dim> dims;
  for (const int64_t size : sizes)
    dims.push_back(size == -1 && extent.is_known() ? Dim(extent.symbolic_size() - total)
                                                   : Dim(size));
  return dims;
}

const OpDef& kSplitBySizes = RegisterComposite(
    "SplitBySizes", {kAxisAttr, kSizesAttr},
    [](const Inference& op) {
      const int64_t axis = op.Get(kAxisAttr);
      Types types;
      for (const Dim& dim : PartSizes(op.Get(kSizesAttr), op[0].shape[axis]))
        types.push_back({op[0].dtype, WithDim(op[0].shape, axis, dim)});
      return types;
    },
    [](const Expansion& op) {
      const int64_t axis = op.Get(kAxisAttr);
      Values parts;
      Size start = 0;
      for (const Dim& dim : PartSizes(op.Get(kSizesAttr), op[0].shape()[axis])) {
        parts.push_back(SliceBySizes(op[0], axis, start, start + dim.symbolic_size()));
        start += dim.symbolic_size();
      }
      return parts;
    });

// The dimensions that all parts share, leaving that of `free_axis`, if any, unknown.
Shape CommonShape(const Inference& op, std::optional<int64_t> free_axis) {
  RequireSameDType(op.inputs);
  Shape common = Shape::UnknownRank();
  const TensorType* first = nullptr;
  for (const TensorType& part : op.inputs) {
    if (!part.shape.has_rank()) continue;
    std::vector<Dim> dims =
        (free_axis ? WithDim(part.shape, *free_axis, Dim()) : part.shape).dims();
    if (first == nullptr) first = &part;
    bool fits = part.shape.rank() == first->shape.rank();
    for (int axis = 0; fits && axis < part.shape.rank(); ++axis) {
      const std::optional<Dim> dim = Unify(common[axis], dims[axis]);
      fits = dim.has_value();
      dims[axis] = dim.value_or(Dim());
    }
    if (!fits)
      Fail("shape-mismatch", "the parts do not line up: %s and %s", ToString(*first),
           ToString(part));
    common = dims;
  }
  return common;
}

TensorType InferConcat(const Inference& op) {
  const int64_t axis = op.Get(kAxisAttr);
  Dim total = 0;
  for (const TensorType& part : op.inputs) {
    const Dim dim = part.shape[axis];
    total = total.is_known() && dim.is_known() ? Dim(total.symbolic_size() + dim.symbolic_size())
                                               : Dim();
  }
  return {op[0].dtype, WithDim(CommonShape(op, axis), axis, total)};
}

const OpDef& kConcat =
    RegisterComposite("Concat", {kAxisAttr}, InferConcat, [](const Expansion& op) {
      return primitive::Concat({op.inputs.begin(), op.inputs.end()},
                               NormalizeAxis(op.Get(kAxisAttr), op[0].rank()));
    });

TensorType InferStack(const Inference& op) {
  const Shape part = CommonShape(op, std::nullopt);
  if (!part.has_rank()) return {op[0].dtype};
  std::vector<Dim> dims = part.dims();
  dims.insert(dims.begin() + NormalizeAxis(op.Get(kAxisAttr), part.rank() + 1), op.inputs.size());
  return {op[0].dtype, dims};
}

Value ExpandStack(const Expansion& op) {
  const int64_t axis = op.Get(kAxisAttr);
  std::vector<Operand> parts;
  for (const Value part : op.inputs) parts.emplace_back(ExpandDims(part, axis));
  return Concat(parts, axis);
}

const OpDef& kStack = RegisterComposite("Stack", {kAxisAttr}, InferStack, ExpandStack);

TensorType InferPad(const Inference& op) {
  RequireSameDType(op.inputs);
  if (op.inputs.size() > 1 && op[1].shape.rank() > 0) {
    Fail("shape-mismatch", "the value to pad with must be a scalar, not %s", ToString(op[1]));
  }
  const auto& low = op.Get(kLowAttr);
  const auto& high = op.Get(kHighAttr);
  const auto is_bad = [](int64_t amount) { return amount < 0 || amount > kMaxElements; };
  if (low.size() != high.size() ||
      (op[0].shape.has_rank() && op[0].shape.rank() != std::ssize(low)) ||
      std::ranges::any_of(low, is_bad) || std::ranges::any_of(high, is_bad)) {
    Fail("invalid-argument",
         "cannot pad %s by %s and %s: each axis needs two amounts of zero or more", ToString(op[0]),
         ToString(low), ToString(high));
  }
  std::vector<Dim> dims;
  for (int axis = 0; axis < std::ssize(low); ++axis) {
    const Dim dim = op[0].shape[axis];
    const int64_t added = low[axis] + high[axis];
    if (dim.is_known()) {
      dims.emplace_back(dim.symbolic_size() + added);
    } else {
      dims.push_back(added == 0 ? dim : Dim());
    }
  }
  return {op[0].dtype, dims};
}

const OpDef& kPad =
    RegisterComposite("Pad", {kHighAttr, kLowAttr}, InferPad, [](const Expansion& op) {
      return primitive::Pad(op[0], op[1], op.Get(kLowAttr), op.Get(kHighAttr));
    });

Value ExpandMirrorPad(const Expansion& op) {
  const int64_t skipped = op.Get(kRepeatEdgeAttr) ? 0 : 1;
  Value x = op[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t low = op.Get(kLowAttr)[axis];
    const int64_t high = op.Get(kHighAttr)[axis];
    const Size size = SizeAt(x, axis);
    if (low + high == 0) continue;
    if (std::max(low, high) > size - skipped) {
      Fail("shape-mismatch", "axis %d of %s is too short to mirror %d elements", axis,
           ToString(op[0].type()), std::max(low, high));
    }
    const Value before = Reverse(Slice(x, axis, {skipped, skipped + low}), axis);
    const Value after = Reverse(SliceBySizes(x, axis, size - skipped - high, size - skipped), axis);
    x = Concat({before, x, after}, axis);
  }
  return x;
}

const OpDef& kMirrorPad = RegisterComposite("MirrorPad", {kHighAttr, kLowAttr, kRepeatEdgeAttr},
                                            InferPad, ExpandMirrorPad);

}  // namespace

Value Slice(Value x, int64_t axis, SliceRange range, Location location) {
  const bool forwards = range.step > 0;
  return Apply(kSlice, {x},
               {{kAxisAttr, axis},
                {kStartAttr, range.start.value_or(forwards ? 0 : -1)},
                {kStopAttr, range.stop.value_or(forwards ? kEnd : kBeforeStart)},
                {kStepAttr, range.step}},
               location);
}

Value SliceBySizes(Value x, int64_t axis, Size start, Size stop, int64_t step) {
  if (start.is_constant() && stop.is_constant())
    return Slice(x, axis, {start.example(), stop.example(), step});
  RequireStep(step);
  return Take(x, NormalizeAxis(axis, x.rank()), Resolve(start, stop, step, SizeAt(x, axis)));
}

Value Reverse(Value x, int64_t axis, Location location) {
  return Slice(x, axis, {.step = -1}, location);
}

std::vector<Value> Split(Value x, int64_t axis, int count, Location location) {
  return ApplyMany(kSplit, {x}, {{kAxisAttr, axis}, {kCountAttr, int64_t{count}}},
                   std::clamp(count, 1, kMaxParts), location);
}

std::vector<Value> Split(Value x, int64_t axis, Dims sizes, Location location) {
  const int count = std::max(static_cast<int>(sizes.size()), 1);
  return ApplyMany(kSplitBySizes, {x}, {{kAxisAttr, axis}, {kSizesAttr, std::move(sizes)}}, count,
                   location);
}

Value Concat(const std::vector<Operand>& parts, int64_t axis, Location location) {
  return Apply(kConcat, parts, {{kAxisAttr, axis}}, location);
}

Value Stack(const std::vector<Operand>& parts, int64_t axis, Location location) {
  return Apply(kStack, parts, {{kAxisAttr, axis}}, location);
}

Value Pad(Value x, Dims low, Dims high, Operand value, Location location) {
  return Apply(kPad, {x, std::move(value)},
               {{kLowAttr, std::move(low)}, {kHighAttr, std::move(high)}}, location);
}

Value PadBySizes(Value x, const Sizes& low, const Sizes& high, const Operand& value) {
  if (AreConstant(low) && AreConstant(high)) return Pad(x, low, high, value);
  const Value fill = Materialize({x, value}, {x.dtype(), x.dtype()}, {})[1].value();
  // The primitive takes open amounts only at the high ends.
  return PadAndTrim(low, Sizes(low.size()), [&](const Dims& before, const Dims&) {
    return primitive::Pad(x, fill, before, high);
  });
}

Value PadAndTrim(const Sizes& low, const Sizes& high,
                 const std::function<Value(const Dims& low, const Dims& high)>& pad) {
  // Each bound is a guard, so they are far apart.
  const auto bounds_of = [](const Sizes& amounts) {
    Dims bounds;
    for (const Size amount : amounts) {
      int64_t bound = amount.is_constant() ? amount.example() : 16;
      while (amount > bound) bound = ElementCount(Dims{bound, 16});
      bounds.push_back(bound);
    }
    return bounds;
  };
  const Dims before = bounds_of(low);
  const Dims after = bounds_of(high);
  const Value padded = pad(before, after);
  if (AreConstant(low) && AreConstant(high)) return padded;
  Sizes starts;
  Sizes sizes = SizesOf(padded);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    starts.push_back(before[axis] - low[axis]);
    sizes[axis] -= starts[axis] + after[axis] - high[axis];
  }
  return primitive::Slice(padded, starts, Dims(sizes.size(), 1), sizes);
}

Value MirrorPad(Value x, Dims low, Dims high, Mirror mirror, Location location) {
  return Apply(kMirrorPad, {x},
               {{kLowAttr, std::move(low)},
                {kHighAttr, std::move(high)},
                {kRepeatEdgeAttr, mirror == Mirror::kSymmetric}},
               location);
}

}  // namespace sluice
