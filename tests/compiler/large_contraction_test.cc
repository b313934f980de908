// Shapes that are too large for the random graphs, and take the kernels' other schedules. The
// elements are small integers, so every order of summation gives the same bits.

#include <random>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class LargeContraction : public testing::Test {
 protected:
  Tensor SmallIntegers(const Dims& dims) {
    Tensor tensor = Tensor::Zeros(kF32, dims);
    for (float& element : tensor.mutable_data<float>())
      element = static_cast<float>(random_() % 7) - 3;
    return tensor;
  }

  // Winograd's form is not used with a filter of integers.
  Tensor Fractions(const Dims& dims) {
    Tensor tensor = SmallIntegers(dims);
    for (float& element : tensor.mutable_data<float>()) element += 0.25F;
    return tensor;
  }

  Value Fed(const Tensor& tensor) {
    const Value input = graph_.Placeholder("x", kF32, tensor.dims());
    feeds_.push_back({input, tensor});
    return input;
  }
  Value In(const Dims& dims) { return Fed(SmallIntegers(dims)); }

  void ExpectAsTheReference(Value value) {
    const Tensor expected =
        Unwrap(Session(graph_, {.engine = Engine::kReference}).Run(feeds_, {value}))[0];
    for (const int threads : {1, 3}) {
      const Tensor found = Unwrap(Session(graph_, {.threads = threads}).Run(feeds_, {value}))[0];
      EXPECT_TRUE(std::ranges::equal(found.data<float>(), expected.data<float>()))
          << value << " on " << threads << " threads";
    }
  }

  // Winograd's transforms round, so here the results are only near.
  void ExpectWinogradNearTheReference(Value value, double tolerance = 3e-6) {
    const Tensor expected =
        Unwrap(Session(graph_, {.engine = Engine::kReference}).Run(feeds_, {value}))[0];
    // The wider the vectors, the less the transforms pay, so only the narrowest are sure to choose
    // them.
    const Session baseline(graph_, {.threads = 2, .cpu = kBaselineCpu});
    EXPECT_GT(std::ranges::count(Unwrap(baseline.Profile(1, feeds_, {value})), "winograd-out",
                                 &KernelProfile::kind),
              0)
        << value;
    for (const Fetched& found : {Unwrap(baseline.Run(feeds_, {value})),
                                 Unwrap(Session(graph_, {.threads = 2}).Run(feeds_, {value}))}) {
      float largest = 0;
      float error = 0;
      for (int64_t i = 0; i < expected.size(); ++i) {
        largest = std::max(largest, std::abs(expected.data<float>()[i]));
        error = std::max(std::abs(found[0].data<float>()[i] - expected.data<float>()[i]), error);
      }
      EXPECT_LT(error, tolerance * largest) << value;
    }
  }

 private:
  std::mt19937 random_{3};  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  Graph graph_;
  std::vector<Feed> feeds_;
};

TEST_F(LargeContraction, DeepProducts) {
  ExpectAsTheReference(Relu(MatMul(In({13, 40'001}), In({40'001, 37})) + In({37})));
  ExpectAsTheReference(MatMul(SwapAxes(In({2, 1021, 67})), In({2, 1021, 150})));
  ExpectAsTheReference(MatMul(SwapAxes(In({600, 512})), In({600, 40})));
}

TEST_F(LargeContraction, ADeepProductAddedInPlace) {
  const Value product = MatMul(SwapAxes(In({700, 53})), In({700, 20}));
  ExpectAsTheReference(
      AssignAdd(Graph::Of(product).Variable("sum", SmallIntegers({53, 20})), product));
}

TEST_F(LargeContraction, WinogradTilesOfBothSizesWithEdgesAndAnEpilogue) {
  const Value large =
      Convolution(In({2, 21, 30, 70}), Fractions({3, 3, 70, 53}), {.padding = Padding::kSame});
  ExpectWinogradNearTheReference(Relu(large + In({53}) + In({2, 21, 30, 53})));
  ExpectWinogradNearTheReference(
      Convolution(In({16, 7, 3, 128}), Fractions({3, 3, 128, 96}), {.low = {0, 1}}));
  ExpectWinogradNearTheReference(Convolution(In({4, 18, 18, 64}), Fed(Fractions({3, 3, 64, 64}))));
}

TEST_F(LargeContraction, WinogradGradients) {
  struct Case {
    Dims input;
    Dims filter;
    WindowOptions options;
    double tolerance;
  };
  for (const auto& [input, sizes, options, tolerance] : std::vector<Case>{
           {{4, 16, 16, 64}, {3, 3, 64, 64}, {.padding = Padding::kSame}, 3e-6},  // A spare tile.
           {{48, 6, 10, 38}, {3, 3, 38, 51}, {}, 3e-6},
           {{8, 12, 12, 20}, {5, 5, 20, 40}, {}, 2e-5},
           {{12, 13, 10, 24}, {5, 5, 24, 32}, {.low = {1, 2}, .high = {0, 3}}, 2e-5}}) {
    const Value x = In(input);
    const Value filter = Fed(Fractions(sizes));
    const Value y = Convolution(x, filter, options);
    ExpectWinogradNearTheReference(y, tolerance);
    for (const Value gradient : Gradients(y * Fed(Fractions(y.shape().sizes())), {x, filter}))
      ExpectWinogradNearTheReference(gradient, tolerance);

    // Filters of integers count exactly, whether they are fed, variables or constants.
    const Tensor integers = SmallIntegers(sizes);
    Graph graph = Graph::Of(x);
    for (const Value counting :
         {Fed(integers), graph.Variable("filter", integers).at_start(), graph.Constant(integers)}) {
      const Value counts = Convolution(x, counting, options);
      ExpectAsTheReference(counts);
      for (const Value gradient : Gradients(counts * In(y.shape().sizes()), {x, counting}))
        ExpectAsTheReference(gradient);
    }
  }
}

TEST_F(LargeContraction, ScalesAndBiasesApplyAfterWhatCancels) {
  const Value times = Fed(Floats({2, 2}, {1.7e9F, 1.7e9F + 128, 3e8F, 3e8F + 96}));
  const Tensor differences = Floats({2, 2}, {-1, 1, 1, -1});
  ExpectAsTheReference(MatMul(times, differences) * (1.0F / 60));
  const float rounder = 0x1.8p23F;
  ExpectAsTheReference(MatMul(Fed(Floats({1, 2}, {0.25F, 3})), differences) + rounder + -rounder);
  ExpectAsTheReference(BatchNormalization(times, 1.7e9F, 9.0F, 1.0F, 0.0F, 0));
}

TEST_F(LargeContraction, ImagesSmallerThanTheirWindows) {
  for (const auto& [input, window, stride] :
       {std::tuple(Dims{9, 2, 2, 96}, 3, 1), {{1, 1, 1, 40}, 3, 1}, {{8, 3, 2, 7}, 7, 2}}) {
    const Value x = In(input);
    const Dims sizes = {window, window, input.back(), 128};
    const WindowOptions options = {.strides = {stride}, .padding = Padding::kSame};
    const Value y = Convolution(x, In(sizes), options);
    ExpectAsTheReference(y);
    ExpectAsTheReference(Gradient(y * In(y.shape().sizes()), x));
  }
}

TEST_F(LargeContraction, PaddedImagesOfFewChannelsInEitherLayout) {
  for (const Value x : {In({2, 23, 37, 3}), Transpose(In({2, 3, 23, 37}), {0, 2, 3, 1})}) {
    const WindowOptions options = {.strides = {2}, .padding = Padding::kSame};
    ExpectAsTheReference(Convolution(x, In({7, 7, 3, 64}), options));
    ExpectAsTheReference(MaxPool(x, {3, 3}, options));
  }
}

TEST_F(LargeContraction, AColumnTimesRowsThatLieInPieces) {
  const Value rows = Reshape(Transpose(In({9, 2, 4, 40}), {2, 0, 1, 3}), {36, 80});
  ExpectAsTheReference(MatMul(rows, In({80, 1})));
}

TEST_F(LargeContraction, LargeWeightsForFewRowsAreReadInPlace) {
  ExpectAsTheReference(MatMul(In({3, 700}), In({700, 1024})) + In({1024}));
  ExpectAsTheReference(MatMul(In({2, 21, 601}), In({2, 601, 576})));
  ExpectAsTheReference(MatMul(In({11, 320}), SwapAxes(In({301, 320}))));
  ExpectAsTheReference(MatMul(In({1, 128}), SwapAxes(In({200, 128}))));
}

TEST_F(LargeContraction, TapsThatMostlyFallInThePadding) {
  for (const Dims& dilations : {Dims{6, 7}, Dims{12, 9}}) {
    ExpectAsTheReference(Convolution(In({2, 10, 13, 128}), In({3, 3, 128, 20}),
                                     {.dilations = dilations, .padding = Padding::kSame}));
  }
}

TEST_F(LargeContraction, AFewQueriesMeetKeysAsTheyLie) {
  for (const int64_t keys : {33, 128, 300}) {
    for (const int64_t queries : {1, 3})
      ExpectAsTheReference(Relu(MatMul(In({2, queries, 64}), SwapAxes(In({2, keys, 64})))));
  }
}

TEST_F(LargeContraction, DeepWeightsForFewRowsComeInChunks) {
  const Value x = In({1, 7, 7, 260});
  const Value filter = Graph::Of(x).Constant(SmallIntegers({3, 3, 260, 70}));
  ExpectAsTheReference(Convolution(x, filter, {.padding = Padding::kSame}) + In({70}));
  ExpectAsTheReference(MatMul(In({20, 2051}), Graph::Of(x).Constant(SmallIntegers({2051, 96}))));
}

TEST_F(LargeContraction, ScaledAndTransposedWeightsAreFolded) {
  for (const int64_t outputs : {64, 70, 144}) {
    const Value x = In({2, 5, 5, 6});
    const Value filter =
        Transpose(Graph::Of(x).Constant(SmallIntegers({outputs, 6, 3, 2})), {2, 3, 1, 0});
    ExpectAsTheReference(Convolution(x, filter * SmallIntegers({outputs})));
    ExpectAsTheReference(Convolution(x, filter * SmallIntegers({2, 6, 1}) * 3));
  }
}

TEST_F(LargeContraction, GradientsOfConvolutions) {
  for (const auto& [channels, stride] : {std::pair(12, 1), {5, 1}, {8, 2}}) {
    const Value x = In({5, 19, 22, channels});
    const Value filter = In({3, 3, channels, 40});
    const Value y = Convolution(x, filter, {.strides = {stride}, .padding = Padding::kSame});
    for (const Value gradient : Gradients(y * In(y.shape().sizes()), {x, filter}))
      ExpectAsTheReference(gradient);
  }
}

TEST_F(LargeContraction, AFewColumnsThatFillNoVectorAreReadInPlace) {
  for (const int64_t columns : {2, 10, 20, 47}) {
    ExpectAsTheReference(MatMul(In({2, 9, 33}), In({2, 33, columns})));
    ExpectAsTheReference(MatMul(SwapAxes(In({3000, 25})), In({3000, columns})));
  }
}

TEST_F(LargeContraction, ShortRowsAreInterleaved) {
  for (const int64_t channels : {2, 3}) {
    for (const int64_t width : {5, 16, 37}) {
      const Value pixels = Transpose(In({2, channels, 3, width}), {0, 2, 3, 1});
      ExpectAsTheReference(pixels * In({channels}));
      ExpectAsTheReference(Pad(pixels, {0, 1, 2, 0}, {0, 1, 1, 0}));
    }
  }
}

TEST_F(LargeContraction, TransposesInTiles) {
  for (const Dims& dims : {Dims{64, 32}, Dims{37, 21}, Dims{5, 130}, Dims{48, 7}})
    ExpectAsTheReference(Transpose(In(dims), {1, 0}));
  ExpectAsTheReference(Transpose(In({3, 19, 2, 20}), {2, 0, 3, 1}) * In({20, 1}));
  ExpectAsTheReference(Cast(Transpose(Cast(In({40, 33}), kI8), {1, 0}) > 0, kF32));
  ExpectAsTheReference(MatMul(In({9, 50}), Transpose(In({70, 50}), {1, 0})));
  ExpectAsTheReference(MatMul(Transpose(In({130, 21}) + 1, {1, 0}), In({130, 260})));
}

}  // namespace
}  // namespace sluice
