// Colour spaces and adjustments. A hue is a fraction of a turn.

#include <array>

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/primitives/math.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

using Channels = std::array<Value, 3>;

Channels ChannelsOf(Value x) {
  RequireDType(x.type(), Accepts::kFloats, "the image");
  if (x.shape()[-1] != Dim(3))
    Fail("shape-mismatch", "the image must have 3 channels, but is %s", ToString(x.type()));
  const std::vector<Value> parts = Split(x, -1, 3);
  return {parts[0], parts[1], parts[2]};
}

Channels ToHsv(Value rgb) {
  const auto [red, green, blue] = ChannelsOf(rgb);
  const Value value = Max(rgb, -1, kKeepDims);
  const Value range = value - Min(rgb, -1, kKeepDims);
  const Value divisor = Where(range > 0, range, 1);
  const Value sixths = Where(
      Equal(red, value), (green - blue) / divisor,
      Where(Equal(green, value), ((blue - red) / divisor) + 2, ((red - green) / divisor) + 4));
  return {Where(sixths < 0, sixths + 6, sixths) / 6, Where(value > 0, range / value, 0), value};
}

// The colour of a hue whose channels span `range` below `value`.
Value ToRgb(Value hue, Value range, Value value) {
  const Value sixths = hue * 6;
  const Value shares = Concat({Abs(sixths - 3) - 1, 2 - Abs(sixths - 2), 2 - Abs(sixths - 4)}, -1);
  return value - (range * (1 - Clip(shares, 0, 1)));
}

Value ExpandToHsv(const Expansion& op) {
  const auto [hue, saturation, value] = ToHsv(op[0]);
  return Concat({hue, saturation, value}, -1);
}

Value ExpandToRgb(const Expansion& op) {
  const auto [hue, saturation, value] = ChannelsOf(op[0]);
  return ToRgb(hue, saturation * value, value);
}

auto Adjustment(Value (*adjust)(Value images, Value amount)) {
  return [=](const Expansion& op) {
    RequireDType(op[0].type(), Accepts::kFloats, "the images");
    RequireMinimumRank(op[0].type(), 3, "the images");
    return Cast(adjust(Cast(op[0], kF32), OfRank(op[1], 0, "the amount")), op[0].dtype());
  };
}

Value WithContrast(Value images, Value factor) {
  const Value mean = Mean(images, {-3, -2}, kKeepDims);
  return ((images - mean) * factor) + mean;
}

Value WithHue(Value images, Value turn) {
  const auto [hue, saturation, value] = ToHsv(images);
  return ToRgb((hue + turn) - Floor(hue + turn), value - Min(images, -1, kKeepDims), value);
}

Value WithSaturation(Value images, Value factor) {
  const auto [hue, saturation, value] = ToHsv(images);
  return ToRgb(hue, Clip(saturation * factor, 0, 1) * value, value);
}

const bool kRegistered = RegisterTensorFlowOps({
    {"RGBToHSV", "T -> T", ExpandToHsv},
    {"HSVToRGB", "T -> T", ExpandToRgb},
    {"AdjustContrastv2", "T, f32 -> T", Adjustment(WithContrast)},
    {"AdjustHue", "T, f32 -> T", Adjustment(WithHue)},
    {"AdjustSaturation", "T, f32 -> T", Adjustment(WithSaturation)},
});

}  // namespace
}  // namespace sluice::tensorflow
