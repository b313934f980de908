// convolution.h. The elements are small integers, so every order of summation gives the same bits.

#include <functional>
#include <random>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using ConvolutionTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(ConvolutionTest);

constexpr int64_t kBatch = 2;
constexpr int64_t kHeight = 7;
constexpr int64_t kWidth = 10;

Tensor SmallIntegers(const Dims& dims) {
  std::mt19937 random(ElementCount(dims));
  Tensor tensor = Tensor::Uninitialized(kF32, dims);
  for (float& element : tensor.mutable_data<float>())
    element = static_cast<float>(random() % 9) - 4;
  return tensor;
}

// Options for an image of kHeight by kWidth, with the padding and the sizes that they come to.
struct Geometry {
  Dims window;
  WindowOptions options;
  Dims low;
  Dims positions;
};

std::vector<Geometry> Geometries() {
  constexpr Padding kSame = Padding::kSame;
  return {
      {{1, 1}, {}, {0, 0}, {7, 10}},
      {{3, 2}, {}, {0, 0}, {5, 9}},
      {{3, 3}, {.padding = kSame}, {1, 1}, {7, 10}},
      {{2, 4}, {.padding = kSame}, {0, 1}, {7, 10}},
      {{3, 3}, {.strides = {2}}, {0, 0}, {3, 4}},
      {{3, 3}, {.strides = {2}, .padding = kSame}, {1, 0}, {4, 5}},
      {{1, 2}, {.strides = {2, 4}, .padding = kSame}, {0, 0}, {4, 3}},
      {{3, 2}, {.dilations = {2, 3}}, {0, 0}, {3, 7}},
      {{3, 3}, {.strides = {1, 3}, .dilations = {2}, .padding = kSame}, {2, 2}, {7, 4}},
      {{3, 3},
       {.strides = {2, 1}, .dilations = {1, 2}, .low = {2, 0}, .high = {1}},
       {2, 0},
       {4, 7}},
  };
}

// The definition that all these ops share. Calls `visit` with the row-major numbers of a pixel of
// the image, of a tap of the window, and of the window position that joins the two.
void ForEachTap(const Geometry& geometry,
                const std::function<void(int64_t, int64_t, int64_t)>& visit) {
  const auto coordinate = [&](size_t axis, int64_t position, int64_t tap) {
    const auto setting = [&](const Dims& list) {
      return list.empty() ? 1 : list[axis % list.size()];
    };
    return (position * setting(geometry.options.strides)) +
           (tap * setting(geometry.options.dilations)) - geometry.low[axis];
  };
  const int64_t per_image = ElementCount(geometry.positions);
  for (int64_t position = 0; position < kBatch * per_image; ++position) {
    for (int64_t tap = 0; tap < ElementCount(geometry.window); ++tap) {
      const int64_t columns = geometry.positions[1];
      const int64_t y = coordinate(0, position % per_image / columns, tap / geometry.window[1]);
      const int64_t x = coordinate(1, position % columns, tap % geometry.window[1]);
      if (y < 0 || y >= kHeight || x < 0 || x >= kWidth) continue;
      visit((((position / per_image * kHeight) + y) * kWidth) + x, tap, position);
    }
  }
}

Dims ResultDims(const Geometry& geometry, int64_t channels) {
  return {kBatch, geometry.positions[0], geometry.positions[1], channels};
}

Tensor Filter(const Geometry& geometry, int64_t inputs, int64_t outputs) {
  return SmallIntegers({geometry.window[0], geometry.window[1], inputs, outputs});
}

Tensor Convolved(const Tensor& image, const Tensor& filter, const Geometry& geometry) {
  const int64_t channels = image.dims()[3];
  const int64_t inputs = filter.dims()[2];
  const int64_t outputs = filter.dims()[3];
  const int64_t outputs_per_group = outputs / (channels / inputs);
  Tensor result = Tensor::Zeros(kF32, ResultDims(geometry, outputs));
  ForEachTap(geometry, [&](int64_t pixel, int64_t tap, int64_t position) {
    for (int64_t o = 0; o < outputs; ++o) {
      for (int64_t i = 0; i < inputs; ++i) {
        result.mutable_data<float>()[(position * outputs) + o] +=
            image.data<float>()[(pixel * channels) + (o / outputs_per_group * inputs) + i] *
            filter.data<float>()[(((tap * inputs) + i) * outputs) + o];
      }
    }
  });
  return result;
}

TEST_P(ConvolutionTest, WorkedExamples) {
  const Value signal = In(Floats({1, 4, 1}, {1, 2, 3, 4}));
  const Tensor taps = Floats({2, 1, 1}, {10, 1});
  EXPECT_TRUE(Gives(Convolution(signal, taps), Floats({1, 3, 1}, {12, 23, 34})));
  EXPECT_TRUE(Gives(Convolution(signal, taps, {.padding = Padding::kSame}),
                    Floats({1, 4, 1}, {12, 23, 34, 40})));
  EXPECT_TRUE(Gives(TransposedConvolution(signal, taps), Floats({1, 5, 1}, {10, 21, 32, 43, 4})));
  EXPECT_TRUE(Gives(TransposedConvolution(signal, taps, {.strides = {2}}),
                    Floats({1, 8, 1}, {10, 1, 20, 2, 30, 3, 40, 4})));
  EXPECT_TRUE(Gives(TransposedConvolution(signal, Floats({3, 1, 1}, {100, 10, 1}),
                                          {.strides = {2}, .padding = Padding::kSame}),
                    Floats({1, 8, 1}, {100, 10, 201, 20, 302, 30, 403, 40})));
  const Value cube = In(Counting({1, 2, 2, 3, 1}));
  EXPECT_TRUE(Gives(Convolution(cube, Floats({2, 2, 2, 1, 1}, {1, 1, 1, 1, 1, 1, 1, 2})),
                    Floats({1, 1, 1, 2, 1}, {50, 59})));
}

TEST_P(ConvolutionTest, PlainAndGroupedFollowTheDefinition) {
  const Tensor image = SmallIntegers({kBatch, kHeight, kWidth, 6});
  const Value x = In(image);
  for (const Geometry& geometry : Geometries()) {
    const Tensor dense = Filter(geometry, 6, 19);
    EXPECT_TRUE(Gives(Convolution(x, dense, geometry.options), Convolved(image, dense, geometry)));
    const Tensor grouped = Filter(geometry, 3, 4);
    EXPECT_TRUE(Gives(Convolution(x, In(grouped), geometry.options, 2),
                      Convolved(image, grouped, geometry)));
  }
}

TEST_P(ConvolutionTest, DepthwiseIsAGroupForEachChannel) {
  const Tensor image = SmallIntegers({kBatch, kHeight, kWidth, 5});
  const Value x = In(image);
  for (const Geometry& geometry : Geometries()) {
    for (const int64_t multiplier : {1, 2}) {
      const Tensor filter = Filter(geometry, 5, multiplier);
      const Tensor grouped = filter.Reshaped(Filter(geometry, 1, 5 * multiplier).dims());
      EXPECT_TRUE(Gives(DepthwiseConvolution(x, filter, geometry.options),
                        Convolved(image, grouped, geometry)));
    }
  }
}

TEST_P(ConvolutionTest, TransposedSendsEachElementBackAlongItsTaps) {
  constexpr int64_t kOutputs = 3;
  constexpr int64_t kChannels = 4;
  for (const Geometry& geometry : Geometries()) {
    const Tensor x = SmallIntegers(ResultDims(geometry, kChannels));
    const Tensor filter = Filter(geometry, kOutputs, kChannels);
    Tensor expected = Tensor::Zeros(kF32, {kBatch, kHeight, kWidth, kOutputs});
    ForEachTap(geometry, [&](int64_t pixel, int64_t tap, int64_t position) {
      for (int64_t o = 0; o < kOutputs; ++o) {
        for (int64_t c = 0; c < kChannels; ++c) {
          expected.mutable_data<float>()[(pixel * kOutputs) + o] +=
              x.data<float>()[(position * kChannels) + c] *
              filter.data<float>()[(((tap * kOutputs) + o) * kChannels) + c];
        }
      }
    });
    EXPECT_TRUE(
        Gives(TransposedConvolution(In(x), filter, geometry.options, {kHeight, kWidth}), expected));
  }
}

TEST_P(ConvolutionTest, PoolingLeavesPaddingOut) {
  constexpr int64_t kChannels = 3;
  const Tensor image = SmallIntegers({kBatch, kHeight, kWidth, kChannels});
  const Value x = In(image);
  for (const Geometry& geometry : Geometries()) {
    const Dims dims = ResultDims(geometry, kChannels);
    std::vector<float> largest(ElementCount(dims), -kInf);
    std::vector<float> mean(largest.size());
    std::vector<float> count(largest.size());
    ForEachTap(geometry, [&](int64_t pixel, int64_t, int64_t position) {
      for (int64_t c = 0; c < kChannels; ++c) {
        const float element = image.data<float>()[(pixel * kChannels) + c];
        const int64_t i = (position * kChannels) + c;
        largest[i] = std::max(largest[i], element);
        mean[i] += element;
        ++count[i];
      }
    });
    for (size_t i = 0; i < mean.size(); ++i) mean[i] /= count[i];
    EXPECT_TRUE(Gives(MaxPool(x, geometry.window, geometry.options), Floats(dims, largest)));
    EXPECT_TRUE(Gives(AveragePool(x, geometry.window, geometry.options), Floats(dims, mean)));
  }
}

TEST_P(ConvolutionTest, ThePaddingTakesNoneOfAMaximumsGradient) {
  const Value x = In(Floats({1, 4, 1}, {-kInf, -kInf, -kInf, 1}));
  const Value pooled = MaxPool(x, {3}, {.strides = {1}, .padding = Padding::kSame});
  EXPECT_TRUE(Gives(Gradients(Sum(pooled * 6), {x})[0], Floats({1, 4, 1}, {5, 5, 2, 12})));
}

TEST_P(ConvolutionTest, EmptyBatchesAndChannels) {
  const Tensor filter = Counting({2, 2, 3, 3});
  const Value none = In(Counting({0, 4, 4, 3}));
  EXPECT_TRUE(Gives(Convolution(none, filter), Counting({0, 3, 3, 3})));
  EXPECT_TRUE(Gives(TransposedConvolution(none, filter), Counting({0, 5, 5, 3})));
  EXPECT_TRUE(Gives(AveragePool(none, {2}), Counting({0, 3, 3, 3})));
  const Value blank = In(Counting({1, 2, 2, 0}));
  EXPECT_TRUE(Gives(Convolution(blank, Counting({2, 2, 0, 2})), Tensor::Zeros(kF32, {1, 1, 1, 2})));
  EXPECT_TRUE(Gives(DepthwiseConvolution(blank, Counting({2, 2, 0, 2})), Counting({1, 1, 1, 0})));
}

}  // namespace
}  // namespace sluice
