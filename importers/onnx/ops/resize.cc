// Where ONNX places the pixels of a resized tensor, and how it weighs their neighbours.

#include <algorithm>
#include <cmath>

#include "core/elements.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/picking.h"
#include "ops/resampling.h"

namespace sluice::onnx {
namespace {

// Positions are rounded to f32, which counts exactly up to here.
constexpr int64_t kMaxSize = int64_t{1} << 24;
constexpr double kMaxReach = 4096;
constexpr int64_t kManyChannels = 8;

struct AxisChange {
  int64_t from = 0;
  int64_t to = 0;
  double scale = 1;
  double length = 0;  // `to` before it was rounded.
  double crop_start = 0;
  double crop_end = 1;
};

std::string_view Mode(const Invocation& op) {
  const std::string_view mode = op.Choice("mode", {"nearest", "linear", "bilinear", "cubic"});
  return mode == "bilinear" ? "linear" : mode;
}

std::string_view Transformation(const Invocation& op) {
  if (op.opset() < 11) return "asymmetric";
  return op.Choice("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

// Where element `i` of the result lies in the input.
double SourcePosition(std::string_view transformation, const AxisChange& axis, double i) {
  const auto last = static_cast<double>(axis.from - 1);
  if (transformation == "asymmetric") return i / axis.scale;
  if (transformation == "tf_half_pixel_for_nn") return (i + 0.5) / axis.scale;
  const auto steps = static_cast<double>(axis.to - 1);
  if (transformation == "align_corners") return axis.to == 1 ? 0 : i * last / steps;
  if (transformation == "tf_crop_and_resize") {
    const double fraction = axis.to == 1 ? 0.5 : i / steps;
    return std::lerp(axis.crop_start, axis.crop_end, fraction) * last;
  }
  if (transformation == "pytorch_half_pixel" && axis.to == 1) return 0;
  const double centred = ((i + 0.5) / axis.scale) - 0.5;
  if (transformation != "half_pixel_symmetric") return centred;
  return centred + ((last + 1) / 2 * (1 - (static_cast<double>(axis.to) / axis.length)));
}

// In f32, which decides ties as the frameworks that train models do.
std::vector<float> SourcePositions(const Invocation& op, const AxisChange& axis) {
  const std::string_view transformation = Transformation(op);
  std::vector<float> positions(axis.to);
  for (int64_t i = 0; i < axis.to; ++i) {
    const double position = SourcePosition(transformation, axis, static_cast<double>(i));
    if (!(std::abs(position) <= kMaxElements)) {
      Fail("invalid-argument", "the resizing would read position %g", position);
    }
    positions[i] = static_cast<float>(position);
  }
  return positions;
}

Dims NearestPicks(const Invocation& op, const AxisChange& axis,
                  const std::vector<float>& positions) {
  std::string_view rounding =
      op.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (op.opset() < 11) rounding = axis.scale < 1 ? "ceil" : "floor";
  const double shift = rounding.starts_with("round") ? 0.5 : 0;
  const bool upwards = rounding == "ceil" || rounding == "round_prefer_floor";
  Dims picks;
  for (const float position : positions) {
    picks.push_back(
        std::llround(upwards ? std::ceil(position - shift) : std::floor(position + shift)));
  }
  return picks;
}

Value Interpolated(const Invocation& op, Value x, int axis, const AxisChange& change,
                   const std::vector<float>& positions) {
  const bool cubic = Mode(op) == "cubic";
  const double a = op.Float("cubic_coeff_a", -0.75);
  // Antialiasing widens the kernel by as much as the axis shrinks.
  const double narrowing = op.Flag("antialias") ? std::min(change.scale, 1.0) : 1;
  const double radius = std::ceil((cubic ? 2 : 1) / narrowing);
  if (radius > kMaxReach) FailAsUnsupported("antialias", "1 with so small a scale");
  const auto reach = static_cast<int64_t>(radius);
  const bool exclude_outside = op.Flag("exclude_outside");

  return Resample(x, axis, change.to, [&](int64_t i) {
    Footprint taps;
    const int64_t below = std::llround(std::floor(positions[i]));
    for (int64_t pixel = below + 1 - reach; pixel <= below + reach; ++pixel) {
      if (exclude_outside && (pixel < 0 || pixel >= change.from)) continue;
      const double distance = std::abs(static_cast<double>(pixel) - positions[i]) * narrowing;
      taps.push_back({pixel, cubic ? CubicWeight(distance, a) : std::max(1 - distance, 0.0)});
    }
    return Normalized(taps);
  });
}

std::vector<double> KnownNumbers(const Invocation& op, size_t input) {
  return op.HasInput(input) ? Elements<double>(op.Known(op[input])) : std::vector<double>();
}

int64_t CheckedSize(double size) {
  if (std::isnan(size) || size < 0 || size > kMaxSize) {
    Fail("invalid-argument", "cannot resize an axis to %g: sizes must lie between 0 and 2^24",
         size);
  }
  return static_cast<int64_t>(size);
}

void SetSizes(const Invocation& op, const Dims& axes, const std::vector<double>& sizes,
              std::vector<AxisChange>& all) {
  const std::string_view policy =
      op.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<double> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = all[axes[i]].from;
    scales.push_back(from == 0 ? 1 : sizes[i] / static_cast<double>(from));
  }
  const auto [least, most] = std::ranges::minmax(scales);
  for (size_t i = 0; i < axes.size(); ++i) {
    AxisChange& axis = all[axes[i]];
    const double common = policy == "not_larger" ? least : most;
    axis.scale = policy == "stretch" ? scales[i] : common;
    axis.length = policy == "stretch" ? sizes[i] : common * static_cast<double>(axis.from);
    axis.to = CheckedSize(std::round(axis.length));
  }
}

// One for each axis of the input.
std::vector<AxisChange> ChangesOf(const Invocation& op) {
  const int rank = op[0].rank();
  const Dims axes = NormalizeAxes(op.attributes.GetOr("axes", AxisRange(0, rank)), rank);
  const auto scales =
      op.Has("scales") ? op.Floats("scales") : KnownNumbers(op, op.opset() < 11 ? 1 : 2);
  const auto sizes = KnownNumbers(op, 3);
  const bool crops = Transformation(op) == "tf_crop_and_resize";
  const auto crop = crops ? KnownNumbers(op, 1) : std::vector<double>();
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size() ||
      (crops && crop.size() != 2 * axes.size())) {
    Fail("invalid-argument", "resizing %d axes takes %sas many scales or sizes, not %d and %d",
         axes.size(), crops ? "two bounds for each and " : "", scales.size(), sizes.size());
  }
  std::vector<AxisChange> all;
  for (const int64_t size : SizesOf(op[0]))
    all.push_back({size, size, 1, static_cast<double>(size)});
  if (!sizes.empty()) SetSizes(op, axes, sizes, all);
  for (size_t i = 0; i < axes.size(); ++i) {
    AxisChange& axis = all[axes[i]];
    if (!scales.empty()) {
      axis.scale = scales[i];
      axis.length = static_cast<float>(axis.scale) * static_cast<float>(axis.from);
      axis.to = CheckedSize(axis.length);
    }
    if (crops) axis.crop_start = crop[i];
    if (crops) axis.crop_end = crop[axes.size() + i];
  }
  return all;
}

bool Changes(const AxisChange& axis) {
  return axis.to != axis.from || axis.scale != 1 || axis.crop_start != 0 || axis.crop_end != 1;
}

// How often each element of each axis is repeated, if that is all that the op does. It does not
// depend on the sizes, which may then stay open.
std::optional<Dims> RepeatsOf(const Invocation& op) {
  const std::string_view transformation = Transformation(op);
  if (Mode(op) != "nearest" || op.Has("axes") || op.Has("scales") || !KnownNumbers(op, 3).empty() ||
      (transformation != "asymmetric" && !transformation.ends_with("half_pixel")))
    return std::nullopt;
  Dims repeats;
  for (const double scale : KnownNumbers(op, op.opset() < 11 ? 1 : 2)) {
    if (scale < 1 || scale > kMaxReach || scale != std::floor(scale)) return std::nullopt;
    const auto count = static_cast<int64_t>(scale);
    const AxisChange first = {.from = 2, .to = 2 * count, .scale = scale};
    const Dims picks = NearestPicks(op, first, SourcePositions(op, first));
    if (picks[0] != 0 || picks[count - 1] != 0) return std::nullopt;
    repeats.push_back(count);
  }
  return std::ssize(repeats) == op[0].rank() ? std::optional(repeats) : std::nullopt;
}

Value Repeated(Value x, Dims repeats) {
  if (x.rank() > 2) std::rotate(repeats.begin() + 1, repeats.begin() + 2, repeats.end());
  x = MoveChannelsLast(x);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (repeats[axis] > 1) x = RepeatAlong(x, axis, repeats[axis]);
  }
  return MoveChannelsFirst(x);
}

Value ExpandResize(const Invocation& op) {
  if (!AreConstant(SizesOf(op[0]))) {
    if (const std::optional<Dims> repeats = RepeatsOf(op)) return Repeated(op[0], *repeats);
  }
  std::vector<AxisChange> changes = ChangesOf(op);
  const bool nearest = Mode(op) == "nearest";
  Value x = nearest ? op[0] : Widened(op[0]);
  // Features keep the layout of the convolutions around them. A picture's few colours would leave
  // vectors empty.
  const bool is_image = x.rank() > 2 && !Changes(changes[1]) && changes[1].from >= kManyChannels;
  if (is_image) {
    x = MoveChannelsLast(x);
    std::rotate(changes.begin() + 1, changes.begin() + 2, changes.end());
  }
  Value inside = op.Constant(true);
  // Picks along an inner axis cost the most, so those are made when the tensor is smallest.
  Dims order = AxisRange(0, x.rank());
  std::ranges::sort(order, {}, [&](int64_t axis) {
    return changes[axis].to < changes[axis].from ? axis - x.rank() : x.rank() - axis;
  });
  for (const int64_t next : order) {
    const auto axis = static_cast<int>(next);
    const AxisChange& change = changes[axis];
    if (!Changes(change)) continue;
    const std::vector<float> positions = SourcePositions(op, change);
    x = nearest || change.to == 0 ? PickAlong(x, axis, NearestPicks(op, change, positions))
                                  : Interpolated(op, x, axis, change, positions);
    const Value places = AlongAxis(op.Constant(Tensor::Vector(positions)), axis, x.rank());
    inside = inside & (places >= 0) & (places <= change.from - 1);
  }
  if (Transformation(op) == "tf_crop_and_resize") {
    x = Where(inside, x, Tensor(op.Float("extrapolation_value", 0)).Cast(x.dtype()));
  }
  if (!nearest && !IsFloat(op[0].dtype())) x = Round(x);
  return As(is_image ? MoveChannelsFirst(x) : x, op[0].dtype());
}

const bool kRegistered = RegisterOnnxOps({
    {"Resize", 10, "T, _?, f32?, i64? -> T",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     ExpandResize},
    {"Upsample", 7, "T, f32? -> T", "mode scales", ExpandResize},
});

}  // namespace
}  // namespace sluice::onnx
