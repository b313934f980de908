#include "tests/cuda_sim/convolution.h"

#include <algorithm>

#include "tests/cuda_sim/dense.h"

namespace cuda_sim {
namespace {

constexpr int64_t kPadding = -1;

// Appends the input pixel under each tap of an output pixel's window.
void AppendTaps(const Convolution& convolution, int64_t pixel, std::vector<int64_t>& taps) {
  const auto& [depth, height, width] = convolution.axes;
  std::array<int64_t, 3> first{};
  for (int i = 2; i >= 0; --i) {
    const Convolution::Axis& axis = convolution.axes[i];
    first[i] = (pixel % axis.output * axis.stride) - axis.padding;
    pixel /= axis.output;
  }
  for (int64_t i = 0, z = first[0]; i < depth.window; ++i, z += depth.dilation) {
    for (int64_t j = 0, y = first[1]; j < height.window; ++j, y += height.dilation) {
      for (int64_t k = 0, x = first[2]; k < width.window; ++k, x += width.dilation) {
        bool inside =
            z >= 0 && z < depth.input && y >= 0 && y < height.input && x >= 0 && x < width.input;
        int64_t row = (((pixel * depth.input) + z) * height.input) + y;
        taps.push_back(inside ? (row * width.input) + x : kPadding);
      }
    }
  }
}

template <typename T>
std::vector<T> Transposed(const std::vector<T>& matrix, int64_t rows, int64_t columns) {
  std::vector<T> result(matrix.size());
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) result[(j * rows) + i] = matrix[(i * columns) + j];
  }
  return result;
}

}  // namespace

// Each direction is a product with the matrix of patches, which is made a few rows at a time.
template <typename T>
void Convolve(const Convolution& convolution, Direction direction, std::vector<T>& x,
              std::vector<T>& w, std::vector<T>& y) {
  constexpr int64_t kChunk = 128;
  int64_t features = convolution.features;
  int64_t group_channels = convolution.channels / convolution.groups;
  int64_t group_features = features / convolution.groups;
  int64_t pixels = y.size() / features;
  int64_t patch = w.size() / features;
  std::vector<T> by_tap;
  if (direction == Direction::kForward) by_tap = Transposed(w, features, patch);

  std::vector<int64_t> taps;
  std::vector<T> patches;
  for (int64_t first = 0; first < pixels; first += kChunk) {
    int64_t rows = std::min(kChunk, pixels - first);
    taps.clear();
    for (int64_t row = 0; row < rows; ++row) AppendTaps(convolution, first + row, taps);
    for (int64_t group = 0; group < convolution.groups; ++group) {
      auto for_each_tap = [&](auto visit) {
        for (size_t i = 0; i < taps.size(); ++i) {
          if (taps[i] == kPadding) continue;
          T* in_x = &x[(taps[i] * convolution.channels) + (group * group_channels)];
          T* in_patch = &patches[i * group_channels];
          for (int64_t c = 0; c < group_channels; ++c) visit(in_x[c], in_patch[c]);
        }
      };
      T* outputs = &y[(first * features) + (group * group_features)];
      T* filters = &w[group * group_features * patch];
      patches.assign(rows * patch, 0);
      if (direction == Direction::kBackwardData) {
        MultiplyAdd<T>(rows, patch, group_features, {outputs, features}, {filters, patch},
                       {patches.data(), patch});
        for_each_tap([](T& in_x, T& in_patch) { in_x += in_patch; });
        continue;
      }
      for_each_tap([](T& in_x, T& in_patch) { in_patch = in_x; });
      if (direction == Direction::kForward) {
        MultiplyAdd<T>(rows, group_features, patch, {patches.data(), patch},
                       {&by_tap[group * group_features], features}, {outputs, features});
      } else {
        MultiplyAdd<T>(group_features, patch, rows, {outputs, 1, features}, {patches.data(), patch},
                       {filters, patch});
      }
    }
  }
}

template void Convolve(const Convolution&, Direction, std::vector<float>&, std::vector<float>&,
                       std::vector<float>&);
template void Convolve(const Convolution&, Direction, std::vector<double>&, std::vector<double>&,
                       std::vector<double>&);

}  // namespace cuda_sim
