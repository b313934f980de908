// What convolution and pooling share. ONNX's images are [batch, channels, spatial...].

#pragma once

#include <vector>

#include "importers/onnx/ops/invocation.h"
#include "ops/window_geometry.h"

namespace sluice::onnx {

// The sizes of all but the first two axes, of which there must be some.
Sizes SpatialSizes(Value x, std::string_view role);

// The spatial sizes of a filter, which `kernel_shape` must agree with.
Dims KernelOf(const Invocation& op, Value filter);

// From `strides`, `dilations` and `pads`.
std::vector<WindowAxis> DeclaredWindow(const Invocation& op, const Dims& kernel);

// The same, with `auto_pad` turned into amounts for an image of these spatial sizes.
std::vector<WindowAxis> WindowOver(const Invocation& op, const Sizes& extents, const Dims& kernel);

std::string_view AutoPad(const Invocation& op);

WindowOptions OptionsOf(const std::vector<WindowAxis>& window);

// Of `WindowOver`. Where it can, it leaves padding that depends on an open size unsettled.
WindowOptions OptionsOver(const Invocation& op, const Sizes& extents, const Dims& kernel);

// From a filter [a, b, window...] to [window..., b, a].
Value WindowFirst(Value filter);

// `Conv` without its bias. The result has its channels last.
Value Convolve(const Invocation& op, Value x, Value filter);

}  // namespace sluice::onnx
