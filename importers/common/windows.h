#pragma once

#include <vector>

#include "ops/window_geometry.h"

namespace sluice {

// The windows over an image of given sizes, which has its channels last. Patches are [batch,
// position, tap, position, tap, ..., channels].
class Windows {
 public:
  Windows(Sizes image, const Dims& window, const WindowOptions& options);

  const Sizes& image() const { return image_; }
  const std::vector<WindowAxis>& axes() const { return axes_; }
  // The sizes of a result with one pixel for each window.
  Sizes ResultSizes(int64_t channels) const;
  // Where the taps are among the axes of patches.
  Dims TapAxes() const;

  Value Patches(Value x, const Tensor& padding) const;
  // The adjoint of `Patches`. Taps of size 1 broadcast.
  Value AddUp(Value patches) const;
  // Give a result taps of size 1, or give [window..., rest...] a batch and positions of size 1.
  Value ResultAsPatches(Value result) const;
  Value WindowAsPatches(Value window) const;

 private:
  Sizes image_;
  std::vector<WindowAxis> axes_;
};

}  // namespace sluice
