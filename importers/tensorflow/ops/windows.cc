#include "importers/tensorflow/ops/windows.h"

#include "importers/tensorflow/ops/arguments.h"
#include "ops/array.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"

namespace sluice::tensorflow {

Dims SpatialEntries(const Expansion& op, const Dims& per_axis, int rank, std::string_view name,
                    int64_t neutral) {
  if (std::ssize(per_axis) != rank) {
    Fail("invalid-argument", "`%s` must cover %d axes, not %d", name, rank, per_axis.size());
  }
  const Dims ordered = ToChannelsLast(op, per_axis);
  if (ordered.front() != neutral || ordered.back() != neutral) {
    Fail("unsupported-attribute",
         "`%s` = %s is not supported: it must be %d for batch and channels", name,
         ToString(per_axis), neutral);
  }
  return {ordered.begin() + 1, ordered.end() - 1};
}

Value Image(const Expansion& op, size_t input, int rank, std::string_view role) {
  return ToChannelsLast(op, OfRank(op[input], rank, role));
}

Sizes ImageSizes(const Expansion& op, size_t input, int rank) {
  OfSizes(op[input], {rank}, "the input sizes");
  const Sizes given = SymbolicIntegers(op, input, "the input sizes");
  Sizes sizes;
  for (const int64_t axis : ToChannelsLast(op, AxisRange(0, rank))) sizes.push_back(given[axis]);
  return sizes;
}

WindowOptions WindowOptionsOf(const Expansion& op, const Dims& strides, int rank) {
  WindowOptions options = {
      .strides = SpatialEntries(op, strides, rank, "strides"),
      .dilations =
          SpatialEntries(op, op.attributes.GetOr("dilations", Dims(rank, 1)), rank, "dilations")};
  const auto& padding = op.Get<std::string>("padding");
  if (padding == "SAME") {
    options.padding = Padding::kSame;
  } else if (padding == "EXPLICIT") {
    Margins margins;
    for (const int64_t amount : op.Get<Dims>("explicit_paddings")) {
      (margins.low.size() == margins.high.size() ? margins.low : margins.high).push_back(amount);
    }
    options.low = SpatialEntries(op, margins.low, rank, "explicit_paddings", 0);
    options.high = SpatialEntries(op, margins.high, rank, "explicit_paddings", 0);
  } else if (padding != "VALID") {
    FailAsUnsupported("padding", padding);
  }
  return options;
}

Value IsFirstLargest(const Expansion& op, const Windows& windows, Value patches, Value is_inside) {
  Dims window;
  for (const int64_t axis : windows.TapAxes()) window.push_back(patches.shape()[axis].size());
  const int64_t taps = ElementCount(window);
  // As narrow as a float, they fill the same vectors.
  const Value order =
      Cast(primitive::Iota(op.store, taps), std::in_range<int32_t>(taps) ? kI32 : kI64);
  const Value numbers = windows.WindowAsPatches(ExpandDims(Reshape(order, window), -1));
  const Value is_largest = Equal(patches, Max(patches, windows.TapAxes(), kKeepDims)) & is_inside;
  return Equal(numbers, Min(Where(is_largest, numbers, taps), windows.TapAxes(), kKeepDims));
}

}  // namespace sluice::tensorflow
