#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace cuda_sim {

enum class Direction : uint8_t { kForward, kBackwardData, kBackwardFilter };

// A cross-correlation over three axes, of dense arrays with channels last: x[batch, input...,
// channels], w[features, window..., channels / groups] and y[batch, output..., features].
struct Convolution {
  struct Axis {
    int64_t input = 1;
    int64_t window = 1;
    int64_t output = 1;
    int64_t padding = 0;
    int64_t stride = 1;
    int64_t dilation = 1;
  };

  int64_t batch = 0;
  int64_t channels = 0;
  int64_t features = 0;
  int64_t groups = 1;
  std::array<Axis, 3> axes;
};

// Adds to y, x or w, by the direction, what the other two give.
template <typename T>
void Convolve(const Convolution& convolution, Direction direction, std::vector<T>& x,
              std::vector<T>& w, std::vector<T>& y);

}  // namespace cuda_sim
