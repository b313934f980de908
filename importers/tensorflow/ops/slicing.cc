// Cutting, joining, padding and reordering along axes.

#include "ops/slicing.h"

#include <algorithm>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/positions.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice::tensorflow {
namespace {

std::vector<Operand> AsOperands(std::span<const Value> values) {
  return {values.begin(), values.end()};
}

int64_t PartCount(const Expansion& op) { return op.Get<int64_t>("num_split"); }

Value ExpandSlice(const Expansion& op) {
  OfSizes(op[2], {op[0].rank()}, "the sizes");
  const Sizes given = SymbolicIntegers(op, 2, "the sizes");
  OfSizes(op[1], {op[0].rank()}, "the starts");
  Value x = op[0];
  Sizes starts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value start = ElementOf(op[1], axis);
    std::optional<Size> known = IntegerIfKnown(op, start);
    if (!known && given[axis] < 0) known = op.Known(Cast(start, kI64)).item<int64_t>();
    if (!known) {
      const Value steps = primitive::Iota(op.store, ElementCount(Sizes{given[axis]}));
      x = Gather(x, Cast(start, kI64) + steps, {.axis = axis});
    }
    starts.push_back(known.value_or(0));
  }
  const Sizes sizes = SizesOf(x);
  Sizes counts = given;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Size room = starts[axis] >= 0 ? sizes[axis] - starts[axis] : Size(-1);
    if (counts[axis] == -1) counts[axis] = room;
    if (counts[axis] < 0 || counts[axis] > room) {
      Fail("index-out-of-range", "a slice of %s from %s does not fit in %s", ToString(given),
           ToString(starts), ToString(op[0].type()));
    }
  }
  return primitive::Slice(x, starts, Dims(sizes.size(), 1), counts);
}

Values ExpandSplitV(const Expansion& op) {
  const int axis = NormalizeAxis(KnownInteger(op, 2, "the axis"), op[0].rank());
  const int64_t total = op[0].shape()[axis].size();
  const Dims sizes = KnownIntegers(op, 1, PartCount(op), "the sizes");
  const auto open = std::ranges::count(sizes, -1);
  int64_t rest = total;
  bool fits = open <= 1;
  for (const int64_t size : sizes) {
    fits = fits && size >= -1 && size <= rest;
    if (fits && size > 0) rest -= size;
  }
  if (!fits || (open == 0 && rest != 0)) {
    Fail("shape-mismatch", "cannot split axis %d of %s into the sizes %s", axis,
         ToString(op[0].type()), ToString(sizes));
  }
  Values parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    const int64_t stop = start + (size == -1 ? rest : size);
    parts.push_back(Slice(op[0], axis, {std::exchange(start, stop), stop}));
  }
  return parts;
}

Values ExpandUnpack(const Expansion& op) {
  const int axis = NormalizeAxis(op.attributes.GetOr<int64_t>("axis", 0), op[0].rank());
  const int64_t count = op.Get<int64_t>("num");
  if (op[0].shape()[axis].size() != count) {
    Fail("shape-mismatch", "cannot unpack axis %d of %s into %s", axis, ToString(op[0].type()),
         CountOf(count, "part"));
  }
  Values parts;
  for (int64_t i = 0; i < count; ++i)
    parts.push_back(Squeeze(Slice(op[0], axis, {i, i + 1}), {axis}));
  return parts;
}

Value ExpandPad(const Expansion& op) {
  const auto [low, high] = KnownMargins(op, 1, op[0].rank(), "the paddings");
  return PadBySizes(op[0], low, high,
                    op.inputs.size() > 2 ? Operand(OfRank(op[2], 0, "the value")) : Operand(0));
}

Value ExpandMirrorPad(const Expansion& op) {
  const auto& mode = op.Get<std::string>("mode");
  if (mode != "REFLECT" && mode != "SYMMETRIC") FailAsUnsupported("mode", mode);
  const auto [low, high] = KnownMargins(op, 1, op[0].rank(), "the paddings");
  return MirrorPad(op[0], low, high, mode == "REFLECT" ? Mirror::kReflect : Mirror::kSymmetric);
}

Value ExpandReverse(const Expansion& op) {
  Value x = op[0];
  for (const int64_t axis : NormalizeAxes(KnownIntegers(op, 1, "the axes"), x.rank())) {
    x = Reverse(x, axis);
  }
  return x;
}

// The first version has a bool for each axis.
Value ExpandReverseByFlags(const Expansion& op) {
  const Tensor flags = op.Known(OfSizes(op[1], {op[0].rank()}, "the flags"));
  Value x = op[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (flags.data<bool>()[axis]) x = Reverse(x, axis);
  }
  return x;
}

// Reverses the first `lengths[b]` steps of each sequence b.
Value ExpandReverseSequence(const Expansion& op) {
  Dims order = NormalizeAxes(
      {op.attributes.GetOr<int64_t>("batch_dim", 0), op.Get<int64_t>("seq_dim")}, op[0].rank());
  for (const int64_t axis : AxisRange(0, op[0].rank())) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  const Value x = Transpose(op[0], order);
  const Sizes sizes = SizesOf(x);
  primitive::AssertInRange(OfSizes(op[1], {sizes[0]}, "the lengths"), sizes[1] + 1);
  const Value lengths =
      ExpandDims(Minimum(Cast(op[1], kI64), primitive::SizeValue(op.store, sizes[1])), 1);
  const Value steps = Positions(x, 1);
  const Value sources = Where(steps < lengths, lengths - 1 - steps, steps);
  Dims back(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  return Transpose(Gather(x, sources, {.axis = 1, .batch_axes = 1}), back);
}

Value ExpandRoll(const Expansion& op) {
  const Dims shifts = KnownIntegers(op, 1, "the shifts");
  OfSizes(op[2], SizesOf(op[1]), "the axes");
  const Dims axes = KnownIntegers(op, 2, "the axes");
  Value x = op[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = NormalizeAxis(axes[i], x.rank());
    const int64_t cut = -(shifts[i] % std::max<int64_t>(x.shape()[axis].size(), 1));
    x = Concat({Slice(x, axis, {.start = cut}), Slice(x, axis, {.stop = cut})}, axis);
  }
  return x;
}

// A negative count keeps the whole triangle.
Value ExpandMatrixBandPart(const Expansion& op) {
  RequireMinimumRank(op[0].type(), 2);
  const Value below = Cast(OfRank(op[1], 0, "the count of lower diagonals"), kI64);
  const Value above = Cast(OfRank(op[2], 0, "the count of upper diagonals"), kI64);
  const Value depth = ExpandDims(Positions(op[0], -2), 1) - Positions(op[0], -1);
  return Where(((below < 0) | (depth <= below)) & ((above < 0) | (-depth <= above)), op[0], 0);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"Slice", "T, Index, Index -> T", ExpandSlice},
    {"Split", "i32, T -> num_split*T",
     [](const Expansion& op) {
       return Split(op[1], KnownInteger(op, 0, "the axis"), static_cast<int>(PartCount(op)));
     }},
    {"SplitV", "T, Tlen, i32 -> num_split*T", ExpandSplitV},
    {"Unpack", "T -> num*T", ExpandUnpack},

    {"Concat", "i32, N*T -> T",
     [](const Expansion& op) {
       return Concat(AsOperands(op.inputs.subspan(1)), KnownInteger(op, 0, "the axis"));
     }},
    {"ConcatV2", "N*T, Tidx -> T",
     [](const Expansion& op) {
       const size_t count = op.inputs.size() - 1;
       return Concat(AsOperands(op.inputs.first(count)), KnownInteger(op, count, "the axis"));
     }},
    {"Pack", "N*T -> T",
     [](const Expansion& op) {
       return Stack(AsOperands(op.inputs), op.attributes.GetOr<int64_t>("axis", 0));
     }},

    {"Pad", "T, Tpaddings -> T", ExpandPad},
    {"PadV2", "T, Tpaddings, T -> T", ExpandPad},
    {"MirrorPad", "T, Tpaddings -> T", ExpandMirrorPad},

    {"Reverse", "T, bool -> T", ExpandReverseByFlags},
    {"ReverseV2", "T, Tidx -> T", ExpandReverse},
    {"ReverseSequence", "T, Tlen -> T", ExpandReverseSequence},
    {"Roll", "T, Tshift, Taxis -> T", ExpandRoll},
    {"MatrixBandPart", "T, Tindex, Tindex -> T", ExpandMatrixBandPart},
});

}  // namespace
}  // namespace sluice::tensorflow
