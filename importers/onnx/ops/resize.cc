// Where ONNX places the pixels of a resized tensor, and how it weighs their neighbours.

#include <algorithm>
#include <cmath>

#include "core/elements.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/picking.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/resampling.h"

namespace sluice::onnx {
namespace {

// Positions are rounded to f32, which counts exactly up to here.
constexpr int64_t kMaxSize = int64_t{1} << 24;
constexpr double kMaxReach = 4096;
constexpr double kMaxCrop = 65536;  // In lengths of the axis.
constexpr int64_t kManyChannels = 8;

struct AxisChange {
  Size from;
  Size to;
  std::optional<double> factor = 1;  // Nothing if it is `to / from`.
  double crop_start = 0;
  double crop_end = 1;
};

Value Number(const Invocation& op, Size size) { return primitive::SizeValue(op.store, size, kF64); }

// `to` before it was rounded.
Value Length(const Invocation& op, const AxisChange& axis) {
  if (!axis.factor) return Number(op, axis.to);
  return Cast(primitive::SizeValue(op.store, axis.from, kF32) * *axis.factor, kF64);
}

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

// Where the elements of the result lie in the input.
Value ExactPositions(const Invocation& op, const AxisChange& axis) {
  const std::string_view transformation = Transformation(op);
  const Value i = Cast(primitive::Iota(op.store, axis.to), kF64);
  const Value scale =
      axis.factor ? op.Constant(*axis.factor) : Number(op, axis.to) / Number(op, axis.from);
  if (transformation == "asymmetric") return i / scale;
  if (transformation == "tf_half_pixel_for_nn") return (i + 0.5) / scale;
  const Value last = Number(op, axis.from) - 1;
  const Value steps = Number(op, axis.to) - 1;
  if (transformation == "align_corners") return axis.to == 1 ? i : i * last / steps;
  if (transformation == "tf_crop_and_resize") {
    const Value fraction = axis.to == 1 ? i + 0.5 : i / steps;
    return (((1 - fraction) * axis.crop_start) + (fraction * axis.crop_end)) * last;
  }
  if (transformation == "pytorch_half_pixel" && axis.to == 1) return i;
  const Value centred = ((i + 0.5) / scale) - 0.5;
  if (transformation != "half_pixel_symmetric") return centred;
  return centred + ((last + 1) / 2 * (1 - (Number(op, axis.to) / Length(op, axis))));
}

// Rounded to f32, which decides ties as the frameworks that train models do.
Value SourcePositions(const Invocation& op, const AxisChange& axis) {
  return Cast(Cast(ExactPositions(op, axis), kF32), kF64);
}

Value NearestPicks(const Invocation& op, const AxisChange& axis, Value positions) {
  std::string_view rounding =
      op.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (op.opset() < 11) rounding = axis.factor.value_or(1) < 1 ? "ceil" : "floor";
  const double shift = rounding.starts_with("round") ? 0.5 : 0;
  const bool upwards = rounding == "ceil" || rounding == "round_prefer_floor";
  return Cast(upwards ? Ceil(positions - shift) : Floor(positions + shift), kI64);
}

// Antialiasing widens the kernel by as much as the axis shrinks. That pins the sizes.
double Narrowing(const Invocation& op, const AxisChange& axis) {
  if (!op.Flag("antialias")) return 1;
  if (axis.factor) return std::min(*axis.factor, 1.0);
  return axis.to < axis.from
             ? static_cast<double>(int64_t{axis.to}) / static_cast<double>(int64_t{axis.from})
             : 1;
}

Value Interpolated(const Invocation& op, Value x, int axis, const AxisChange& change,
                   Value positions) {
  const bool cubic = Mode(op) == "cubic";
  const double a = op.Float("cubic_coeff_a", -0.75);
  const double narrowing = Narrowing(op, change);
  const double radius = std::ceil((cubic ? 2 : 1) / narrowing);
  if (radius > kMaxReach) FailAsUnsupported("antialias", "1 with so small a scale");
  const auto reach = static_cast<int64_t>(radius);
  CheckTapCount(change.to, 2 * reach);

  positions = ExpandDims(positions, 1);
  const Value pixels =
      Floor(positions) + Cast(primitive::Iota(op.store, 2 * reach) + (1 - reach), kF64);
  const Value distance = Abs(pixels - positions) * narrowing;
  Value weights = cubic ? Where(distance <= 1, NearCubicWeight(distance, a),
                                Where(distance < 2, FarCubicWeight(distance, a), 0))
                        : Maximum(1 - distance, 0);
  if (op.Flag("exclude_outside"))
    weights = Where((pixels >= 0) & (pixels < Number(op, change.from)), weights, 0);
  const Value total = Sum(weights, 1, kKeepDims);
  return Resample(x, axis, Cast(pixels, kI64), Where(Equal(total, 0), 0, weights / total));
}

std::vector<double> KnownNumbers(const Invocation& op, size_t input) {
  return op.HasInput(input) ? Elements<double>(op.Known(op[input])) : std::vector<double>();
}

Sizes GivenSizes(const Invocation& op) {
  return op.HasInput(3) ? op.KnownSymbolically(op[3]) : Sizes();
}

[[noreturn]] void FailOnSize(double size) {
  Fail("invalid-argument", "cannot resize an axis to %g: sizes must lie between 0 and 2^24", size);
}

Size CheckedSize(Size size) {
  if (size < 0 || size > kMaxSize) FailOnSize(static_cast<double>(size.example()));
  return size;
}

void SetFactor(const Invocation& op, double factor, AxisChange& axis) {
  if (factor == 1) return;
  axis.factor = factor;
  const double length = factor * static_cast<double>(axis.from.example());
  if (std::isnan(length) || length < 0 || length > 2 * kMaxSize) FailOnSize(length);
  const Value product = primitive::SizeValue(op.store, axis.from, kF32) * factor;
  axis.to = CheckedSize(op.KnownSymbolically(Cast(product, kI64)).front());
}

void SetSizes(const Invocation& op, const Dims& axes, const Sizes& sizes,
              std::vector<AxisChange>& all) {
  const std::string_view policy =
      op.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch") {
    for (size_t i = 0; i < axes.size(); ++i) {
      AxisChange& axis = all[axes[i]];
      if (sizes[i] != axis.from) axis = {axis.from, CheckedSize(sizes[i]), std::nullopt};
    }
    return;
  }
  const auto number = [](int64_t size) { return static_cast<double>(size); };
  std::vector<double> scales;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size from = all[axes[i]].from;
    scales.push_back(from == 0 ? 1 : number(sizes[i]) / number(from));
  }
  const double common =
      policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
  for (const int64_t axis : axes) {
    const double length = std::round(common * number(all[axis].from));
    if (length < 0 || length > kMaxSize) FailOnSize(length);
    all[axis] = {all[axis].from, static_cast<int64_t>(length), common};
  }
}

// One for each axis of the input.
std::vector<AxisChange> ChangesOf(const Invocation& op) {
  const int rank = op[0].rank();
  const Dims axes = NormalizeAxes(op.attributes.GetOr("axes", AxisRange(0, rank)), rank);
  const auto scales =
      op.Has("scales") ? op.Floats("scales") : KnownNumbers(op, op.opset() < 11 ? 1 : 2);
  const Sizes sizes = GivenSizes(op);
  const bool crops = Transformation(op) == "tf_crop_and_resize";
  const auto crop = crops ? KnownNumbers(op, 1) : std::vector<double>();
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != axes.size() ||
      (crops && crop.size() != 2 * axes.size())) {
    Fail("invalid-argument", "resizing %d axes takes %sas many scales or sizes, not %d and %d",
         axes.size(), crops ? "two bounds for each and " : "", scales.size(), sizes.size());
  }
  std::vector<AxisChange> all;
  for (const double end : crop) {
    if (std::isnan(end) || std::abs(end) > kMaxCrop)
      Fail("invalid-argument", "the region of interest cannot reach to %g", end);
  }
  for (const Size size : SizesOf(op[0])) all.push_back({size, size});
  if (!sizes.empty()) SetSizes(op, axes, sizes, all);
  for (size_t i = 0; i < axes.size(); ++i) {
    AxisChange& axis = all[axes[i]];
    if (!scales.empty()) SetFactor(op, scales[i], axis);
    if (crops) axis.crop_start = crop[i];
    if (crops) axis.crop_end = crop[axes.size() + i];
  }
  return all;
}

bool Changes(const AxisChange& axis) {
  return axis.factor != 1 || axis.crop_start != 0 || axis.crop_end != 1;
}

// How often each element of each axis is repeated, if that is all that the op does. It needs no
// table, even if the sizes are open.
std::optional<Dims> RepeatsOf(const Invocation& op) {
  const std::string_view transformation = Transformation(op);
  if (Mode(op) != "nearest" || op.Has("axes") || op.Has("scales") || !GivenSizes(op).empty() ||
      (transformation != "asymmetric" && !transformation.ends_with("half_pixel")))
    return std::nullopt;
  Dims repeats;
  for (const double scale : KnownNumbers(op, op.opset() < 11 ? 1 : 2)) {
    if (scale < 1 || scale > kMaxReach || scale != std::floor(scale)) return std::nullopt;
    const auto count = static_cast<int64_t>(scale);
    const AxisChange first = {.from = 2, .to = 2 * count, .factor = scale};
    const Dims picks =
        Elements<int64_t>(op.Known(NearestPicks(op, first, SourcePositions(op, first))));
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
    const Value positions = SourcePositions(op, change);
    x = nearest || change.to == 0 ? PickAlong(x, axis, NearestPicks(op, change, positions))
                                  : Interpolated(op, x, axis, change, positions);
    const Value places = AlongAxis(positions, axis, x.rank());
    inside = inside & (places >= 0) & (places <= Number(op, change.from) - 1);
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
