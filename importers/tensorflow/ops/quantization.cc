// Rounding floats to a few bits, and reading weights that were stored so. Gradients pass straight
// through the rounding.

#include <cmath>

#include "core/elements.h"
#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice::tensorflow {
namespace {

int64_t CheckedBits(int64_t bits, int64_t most) {
  if (bits < 2 || bits > most) Fail("invalid-argument", "cannot quantise to %d bits", bits);
  return bits;
}

bool IsNarrow(const Expansion& op) { return op.attributes.GetOr("narrow_range", false); }

// A range, moved so that zero is one of its levels.
struct Levels {
  Value low;
  Value high;
  Value step;
  Value per_unit;
  Value is_unset;
};

// The ends are inputs from `first` on, and then may be one for each channel, or else attributes.
Levels LevelsOf(const Expansion& op, size_t first) {
  const auto end = [&](size_t input, const char* name, double fallback) {
    if (input >= op.inputs.size())
      return op.Constant(static_cast<float>(op.attributes.GetOr(name, fallback)));
    return op[input].rank() == 0 ? op[input]
                                 : OfSizes(op[input], {op[0].shape()[-1].size()}, "the range");
  };
  const Value low = end(first, "min", -6);
  const Value high = end(first + 1, "max", 6);
  const int least = IsNarrow(op) ? 1 : 0;
  const double most =
      std::ldexp(1,
                 static_cast<int>(CheckedBits(op.attributes.GetOr<int64_t>("num_bits", 8), 16))) -
      1;
  const Value step = (high - low) / (most - least);
  const Value zero = Floor(Clip(least - (low / step), least, most) + 0.5);
  return {(least - zero) * step, (most - zero) * step, step, (most - least) / (high - low),
          Equal(low, 0) & Equal(high, 0)};
}

Value ExpandFakeQuant(const Expansion& op) {
  const auto [low, high, step, per_unit, is_unset] = LevelsOf(op, 1);
  const Value clipped = Clip(op[0], low, high);
  const Value rounded =
      Floor(((clipped - low) * per_unit) - Floor((-low * per_unit) + 0.5) + 0.5) * step;
  return Where(is_unset, 0, primitive::Reroute(rounded, {clipped}));
}

Values ExpandFakeQuantGradient(const Expansion& op) {
  const Levels levels = LevelsOf(op, 2);
  const Value x = OfSizes(op[1], SizesOf(op[0]), "the inputs");
  const Value is_inside = ((x >= levels.low) & (x <= levels.high)) | levels.is_unset;
  const auto total = [&](Value where) {
    return primitive::SumTo(Where(where & !levels.is_unset, op[0], 0), SizesOf(levels.low));
  };
  return std::vector{Where(is_inside, op[0], 0), total(x < levels.low), total(x > levels.high)};
}

// An end of the range, which is one for each position along `axis` unless that is -1.
Value RangeEnd(const Expansion& op, size_t input) {
  const auto axis = op.attributes.GetOr<int64_t>("axis", -1);
  if (axis == -1) return Reshape(op[input], {});
  const int own = NormalizeAxis(axis, op[0].rank());
  return AlongAxis(OfSizes(op[input], {SizeAt(op[0], own)}, "the range"), own, op[0].rank());
}

// Zero stays zero, and the end of the range that needs the coarser steps decides them.
Value ExpandQuantizeAndDequantize(const Expansion& op) {
  RequireDType(op[0].type(), Accepts::kFloats);
  const bool is_third = op.inputs.size() > 3;
  const bool is_signed = op.attributes.GetOr("signed_input", true);
  const int64_t bits = CheckedBits(
      is_third ? KnownInteger(op, 3, "the bits") : op.attributes.GetOr<int64_t>("num_bits", 8), 62);
  const double most = std::ldexp(1, static_cast<int>(bits) - (is_signed ? 1 : 0)) - 1;
  const double least = is_signed ? -most - (IsNarrow(op) ? 0 : 1) : 0;
  const bool is_given = op.attributes.GetOr("range_given", is_third);
  Dims others = AxisRange(0, op[0].rank());
  std::erase(others, op.attributes.GetOr<int64_t>("axis", -1));
  const Value low = is_given ? RangeEnd(op, 1) : Min(op[0], others, kKeepDims);
  const Value high = is_given ? RangeEnd(op, 2) : Max(op[0], others, kKeepDims);

  const Value by_low = Where(low * least > 0, least / low, HighestValue(low.dtype()));
  const Value by_high = Where(high > 0, most / high, HighestValue(low.dtype()));
  const Value step = Where(by_low < by_high, low / least, high / most);
  Value x = op[0];
  if (is_given)
    x = Clip(x, Where(by_low < by_high, low, least * step),
             Where(by_low < by_high, most * step, high));
  const Value levels = Where(Equal(x, 0), 0, x * Minimum(by_low, by_high));
  const auto mode = op.attributes.GetOr<std::string>("round_mode", "HALF_TO_EVEN");
  if (mode != "HALF_TO_EVEN" && mode != "HALF_UP") FailAsUnsupported("round_mode", mode);
  return primitive::Reroute((mode == "HALF_UP" ? Floor(levels + 0.5) : Round(levels)) * step, {x});
}

Values ExpandQuantizeAndDequantizeGradient(const Expansion& op) {
  const Value x = OfSizes(op[1], SizesOf(op[0]), "the input");
  const Value is_inside = (x >= RangeEnd(op, 2)) & (x <= RangeEnd(op, 3));
  return std::vector{Where(is_inside, op[0], 0), ZerosLike(op[2]), ZerosLike(op[3])};
}

Value ExpandDequantize(const Expansion& op) {
  RequireDType(op[0].type(), Accepts::kIntegers, "the input");
  const auto least = LowestValue(op[0].dtype()).Cast(kF64).item<double>();
  const auto most = HighestValue(op[0].dtype()).Cast(kF64).item<double>();
  const Value x = Cast(op[0], kF32);
  const Value low = RangeEnd(op, 1);
  const Value high = RangeEnd(op, 2);
  const Value step = (high - low) / (most - least);
  const auto mode = op.attributes.GetOr<std::string>("mode", "MIN_COMBINED");
  if (mode == "MIN_COMBINED") return ((x - least) * step) + low;
  if (mode == "MIN_FIRST") {
    const Value start = Sign(low) * Floor(Abs(low / step) + 0.5) * step;
    return Where(Equal(low, high), low, (start - (least * step)) + (x * step));
  }
  if (mode != "SCALED") FailAsUnsupported("mode", mode);
  return x *
         (least == 0 ? high / most : Maximum(low / (least + (IsNarrow(op) ? 1 : 0)), high / most));
}

const bool kRegistered = RegisterTensorFlowOps({
    {"FakeQuantWithMinMaxArgs", "f32 -> f32", ExpandFakeQuant},
    {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", "f32, f32, f32 -> f32",
     ExpandFakeQuant},
    {"FakeQuantWithMinMaxArgsGradient", "f32, f32 -> f32", ExpandFakeQuantGradient},
    {"FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
     "f32, f32, f32, f32 -> backprops_wrt_input:f32, backprop_wrt_min:f32, backprop_wrt_max:f32",
     ExpandFakeQuantGradient},
    {"QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", "T, T, T -> T",
     ExpandQuantizeAndDequantize},
    {"QuantizeAndDequantizeV3", "T, T, T, i32 -> T", ExpandQuantizeAndDequantize},
    {"QuantizeAndDequantizeV4Grad",
     "T, T, T, T -> input_backprop:T, input_min_backprop:T, input_max_backprop:T",
     ExpandQuantizeAndDequantizeGradient},
    {"Dequantize", "T, f32, f32 -> f32", ExpandDequantize},
});

}  // namespace
}  // namespace sluice::tensorflow
