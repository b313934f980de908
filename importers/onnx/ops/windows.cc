#include "importers/onnx/ops/windows.h"

#include "importers/common/arguments.h"
#include "ops/array.h"
#include "ops/primitives/type_rules.h"

namespace sluice::onnx {

Sizes SpatialSizes(Value x, std::string_view role) {
  RequireMinimumRank(x.type(), 3, role);
  const Sizes sizes = SizesOf(x);
  return {sizes.begin() + 2, sizes.end()};
}

Dims KernelOf(const Invocation& op, Value filter) {
  Dims kernel = SpatialSizes(filter, "the filter");
  if (const Dims declared = op.Ints("kernel_shape"); !declared.empty() && declared != kernel) {
    Fail("shape-mismatch", "`kernel_shape` is %s, but the filter is %s", ToString(declared),
         ToString(filter.type()));
  }
  return kernel;
}

std::string_view AutoPad(const Invocation& op) {
  const std::string_view mode =
      op.Choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
  return mode.empty() ? "NOTSET" : mode;
}

std::vector<WindowAxis> DeclaredWindow(const Invocation& op, const Dims& kernel) {
  WindowOptions options = {.strides = op.Ints("strides"), .dilations = op.Ints("dilations")};
  if (const Dims pads = op.Ints("pads"); !pads.empty() && AutoPad(op) == "NOTSET") {
    if (pads.size() != 2 * kernel.size()) {
      Fail("invalid-argument", "the pads %s must have two entries for each of %d spatial axes",
           ToString(pads), kernel.size());
    }
    options.low.assign(pads.begin(), pads.begin() + std::ssize(kernel));
    options.high.assign(pads.begin() + std::ssize(kernel), pads.end());
  }
  return WindowAxes(WindowAttributes(options), kernel);
}

std::vector<WindowAxis> WindowOver(const Invocation& op, const Sizes& extents, const Dims& kernel) {
  if (extents.size() != kernel.size()) {
    Fail("shape-mismatch", "a window of %s does not fit the spatial sizes %s", ToString(kernel),
         ToString(extents));
  }
  std::vector<WindowAxis> window = DeclaredWindow(op, kernel);
  for (size_t i = 0; i < window.size(); ++i) {
    window[i].same = AutoPad(op).starts_with("SAME");
    window[i] = window[i].Over(extents[i]);
    if (AutoPad(op) == "SAME_LOWER") std::swap(window[i].low, window[i].high);
  }
  return window;
}

WindowOptions OptionsOf(const std::vector<WindowAxis>& window) {
  WindowOptions options;
  for (const WindowAxis& axis : window) {
    options.strides.push_back(axis.stride);
    options.dilations.push_back(axis.dilation);
    options.low.push_back(axis.low);
    options.high.push_back(axis.high);
  }
  return options;
}

WindowOptions OptionsOver(const Invocation& op, const Sizes& extents, const Dims& kernel) {
  if (AutoPad(op) != "SAME_UPPER" || AreConstant(extents) || extents.size() != kernel.size())
    return OptionsOf(WindowOver(op, extents, kernel));
  WindowOptions options = OptionsOf(DeclaredWindow(op, kernel));
  options.padding = Padding::kSame;
  return options;
}

Value Convolve(const Invocation& op, Value x, Value filter) {
  const WindowOptions options = OptionsOver(op, SpatialSizes(x, "the input"), KernelOf(op, filter));
  const int64_t groups = op.Int("group", 1);
  // Checked here too, so that the message has the shapes of the file.
  if (ElementCount(Dims{filter.shape()[1].size(), groups}) != x.shape()[1].size()) {
    Fail("shape-mismatch", "the input %s has %s, but the filter %s takes %d in %s",
         ToString(x.type()), CountOf(x.shape()[1].size(), "channel"), ToString(filter.type()),
         filter.shape()[1].size() * groups, CountOf(groups, "group"));
  }
  return Convolution(MoveChannelsLast(x), WindowFirst(filter), options, groups);
}

Value WindowFirst(Value filter) {
  Dims axes = AxisRange(2, filter.rank());
  axes.insert(axes.end(), {1, 0});
  return Transpose(filter, axes);
}

}  // namespace sluice::onnx
