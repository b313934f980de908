#include "importers/onnx/ops/slicing.h"

#include <algorithm>
#include <numeric>

#include "frontend/node_store.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/picking.h"
#include "ops/primitives/primitives.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

constexpr int64_t kMaxParts = int64_t{1} << 20;

Value ExpandSlice(const Invocation& op) {
  const Sizes starts =
      op.HasInput(1) ? SymbolicIntegers(op, 1, "`starts`") : Sizes(op.Get<Dims>("starts"));
  const Sizes ends =
      op.HasInput(2) ? SymbolicIntegers(op, 2, "`ends`") : Sizes(op.Get<Dims>("ends"));
  const Dims steps = op.IntsOrInput("steps", 4, Dims(starts.size(), 1));
  const Dims axes =
      NormalizeAxes(op.IntsOrInput("axes", 3, AxisRange(0, std::ssize(starts))), op[0].rank());
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    Fail("invalid-argument", "the starts %s, ends %s, axes %s and steps %s differ in length",
         ToString(starts), ToString(ends), ToString(axes), ToString(steps));
  }
  Value x = op[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    // Unlike Python's, a backward slice that starts before the first element still takes that one.
    x = SliceBySizes(x, axes[i], std::max(starts[i], -SizeAt(x, axes[i])), ends[i], steps[i]);
  }
  return x;
}

Values ExpandSplit(const Invocation& op) {
  const int axis = op.Axis(0, op[0].rank());
  const Size extent = SizeAt(op[0], axis);
  const int64_t count = op.outputs();
  Sizes sizes =
      op.HasInput(1) ? SymbolicIntegers(op, 1, "the sizes") : Sizes(op.IntsOrInput("split", 1));
  if (sizes.empty()) {
    // Only since `num_outputs` may the last part be shorter.
    const int64_t parts = op.Int("num_outputs", count);
    if (parts < count || parts > kMaxParts) FailAsUnsupported("num_outputs", std::to_string(parts));
    sizes.assign(parts, (extent + parts - 1) / parts);
    if (op.Has("num_outputs")) sizes.back() = extent - (sizes[0] * (parts - 1));
  }
  const auto is_bad = [&](Size size) { return size < 0 || size > extent; };
  if (std::ssize(sizes) < count || std::ranges::any_of(sizes, is_bad) ||
      std::accumulate(sizes.begin(), sizes.end(), Size()) != extent) {
    Fail("shape-mismatch", "cannot split axis %d of %s into %s of sizes %s", axis,
         ToString(op[0].type()), CountOf(count, "part"), ToString(sizes));
  }
  Values parts;
  for (Size start = 0; const Size size : sizes) {
    parts.push_back(SliceBySizes(op[0], axis, start, start + size));
    start += size;
  }
  return parts;
}

Value ExpandConcat(const Invocation& op) {
  std::vector<Operand> parts;
  for (size_t i = 0; i < op.inputs.size(); ++i) parts.emplace_back(op[i]);
  return Concat(parts, op.Get<int64_t>("axis"));
}

Sizes AtLeastZero(Sizes amounts) {
  for (Size& amount : amounts) amount = std::max<Size>(amount, 0);
  return amounts;
}

// Applies only the negative amounts.
Value Cropped(Value x, const Sizes& low, const Sizes& high) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (low[axis] >= 0 && high[axis] >= 0) continue;
    const Size size = SizeAt(x, axis);
    const Size start = -std::clamp<Size>(low[axis], -size - 1, 0);
    const Size stop = size + std::clamp<Size>(high[axis], -size - 1, 0);
    if (start > stop) {
      Fail("shape-mismatch", "the pads remove more than all of axis %d of %s", axis,
           ToString(x.type()));
    }
    if (stop - start < size) x = SliceBySizes(x, axis, start, stop);
  }
  return x;
}

// Where the positions `i`, which may lie outside an axis of `size` elements, take their values
// from.
Value Sources(std::string_view mode, Value i, Size size) {
  if (mode == "edge" || size <= 1) return i;
  const Value end = primitive::SizeLike(i, size);
  const Value period = mode == "wrap" ? end : 2 * (end - 1);
  const Value phase = primitive::Rem(primitive::Rem(i, period) + period, period);
  return Where(phase < end, phase, period - phase);
}

Value Extended(Value x, std::string_view mode, const Dims& low, const Dims& high) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (low[axis] == 0 && high[axis] == 0) continue;
    const Size size = SizeAt(x, axis);
    if (mode == "reflect" && !size.is_constant() && std::max(low[axis], high[axis]) < size) {
      Dims before(x.rank());
      Dims after(x.rank());
      before[axis] = low[axis];
      after[axis] = high[axis];
      x = MirrorPad(x, before, after, Mirror::kReflect);
      continue;
    }
    const auto margin = [&](Size first, int64_t count) {
      const Value steps = primitive::Iota(*x.node()->store, ElementCount(Dims{count}));
      return PickAlong(x, axis, Sources(mode, steps + primitive::SizeLike(steps, first), size));
    };
    x = Concat({margin(-low[axis], low[axis]), x, margin(size, high[axis])}, axis);
  }
  return x;
}

Value ExpandPad(const Invocation& op) {
  const int rank = op[0].rank();
  const Sizes pads =
      op.HasInput(1) ? SymbolicIntegers(op, 1, "`pads`") : Sizes(op.Get<Dims>("pads"));
  const Dims axes = NormalizeAxes(op.IntsOrInput("axes", 3, AxisRange(0, rank)), rank);
  if (pads.size() != 2 * axes.size()) {
    Fail("invalid-argument", "the pads %s must have two entries for each of %d axes",
         ToString(pads), axes.size());
  }
  Sizes low(rank);
  Sizes high(rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    low[axes[i]] = pads[i];
    high[axes[i]] = pads[axes.size() + i];
  }
  const std::string_view mode = op.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode != "constant") {
    return PadAndTrim(AtLeastZero(low), AtLeastZero(high),
                      [&](const Dims& before, const Dims& after) {
                        return Extended(Cropped(op[0], low, high), mode, before, after);
                      });
  }
  return PadOrCrop(op[0], low, high,
                   op.HasInput(2) ? Operand(op.Scalar(2, "the value")) : op.Float("value", 0));
}

Value ExpandCenterCropPad(const Invocation& op) {
  const int rank = op[0].rank();
  const Dims axes = NormalizeAxes(op.attributes.GetOr("axes", AxisRange(0, rank)), rank);
  const Dims sizes = KnownIntegers(op, 1, std::ssize(axes), "the shape");
  ElementCount(sizes);
  Sizes low(rank, 0);
  Sizes high(rank, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size change = sizes[i] - SizeAt(op[0], axes[i]);
    low[axes[i]] = change / 2;
    high[axes[i]] = change - (change / 2);
  }
  return PadOrCrop(op[0], low, high);
}

Value ExpandReverseSequence(const Invocation& op) {
  const Dims axes = {op.Int("batch_axis", 1), op.Int("time_axis", 0)};
  if (axes != Dims{0, 1} && axes != Dims{1, 0}) {
    Fail("invalid-argument", "the batch and time axes must be 0 and 1, not %s", ToString(axes));
  }
  const auto batch_first = [&](Value x) { return SwapAxes(x, 0, axes[0]); };
  RequireMinimumRank(op[0].type(), 2);
  const Value x = batch_first(op[0]);
  const Value lengths = ExpandDims(OfSizes(op[1], {SizeAt(x, 0)}, "the lengths"), 1);
  primitive::AssertInRange(op[1], SizeAt(x, 1) + 1);
  const Value time = Positions(x, 1);
  const Value sources = Where(time < lengths, lengths - 1 - time, time);
  return batch_first(Gather(x, sources, {.axis = 1, .batch_axes = 1}));
}

const bool kRegistered = RegisterOnnxOps({
    {"Slice", 1, "T, _?, _?, _?, _? -> T", "axes ends starts", ExpandSlice},
    {"Split", 2, "T, i64? -> T...", "axis num_outputs split", ExpandSplit},
    {"Concat", 4, "T... -> T", "axis", ExpandConcat},
    {"Pad", 2, "T, i64?, T?, _? -> T", "mode pads value", ExpandPad},
    {"CenterCropPad", 18, "T, _ -> T", "axes", ExpandCenterCropPad},
    {"ReverseSequence", 10, "T, i64 -> T", "batch_axis time_axis", ExpandReverseSequence},
});

}  // namespace

Value PadOrCrop(Value x, const Sizes& low, const Sizes& high, const Operand& value) {
  const auto is_positive = [](Size amount) { return !AlwaysLess(amount, 1); };
  if (std::ranges::any_of(low, is_positive) || std::ranges::any_of(high, is_positive)) {
    x = PadBySizes(x, AtLeastZero(low), AtLeastZero(high), value);
  }
  return Cropped(x, low, high);
}

Value WithLength(Value x, int64_t axis, Size length) {
  Sizes added(x.rank(), 0);
  added[NormalizeAxis(axis, x.rank())] = length - SizeAt(x, axis);
  return PadOrCrop(x, Sizes(x.rank(), 0), added);
}

Value At(Value x, int64_t axis, int64_t position) {
  return Squeeze(Slice(x, axis, {position, position + 1}), {axis});
}

Value WithAxisMoved(Value x, int from, int to) {
  if (from == to) return x;
  Dims order = AxisRange(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Transpose(x, order);
}

}  // namespace sluice::onnx
