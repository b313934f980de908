#include "tests/cuda/gpu_test.h"

namespace sluice {
namespace {

using GpuContraction = GpuTest;

// The libraries add their products in an order of their own.
constexpr double kRounding = 2e-5;

TEST_F(GpuContraction, MatMulsOfEveryFloatTypeAndLayout) {
  for (const DType dtype : {kF16, kBF16, kF32, kF64}) {
    const Value plain = MatMul(In({150, 170}, dtype), In({170, 190}, dtype));
    ExpectAsTheReference({plain, MatMul(SwapAxes(In({171, 151}, dtype)), In({171, 191}, dtype)),
                          MatMul(In({3, 120, 130}, dtype), SwapAxes(In({3, 140, 130}, dtype)))});
  }
}

TEST_F(GpuContraction, ViewsAndABiasCostNoKernel) {
  const Value part = Slice(In({200, 400}, kF64), 1, {.start = 3, .stop = 203});
  const Value layer = MatMul(part, SwapAxes(In({210, 200}, kF64))) + In({210}, kF64);
  const Value heads = MatMul(Transpose(In({130, 4, 70}, kF64), {1, 0, 2}),
                             Transpose(In({130, 4, 70}, kF64), {1, 2, 0}));
  ExpectAsTheReference({layer, heads});
  for (const Value value : {layer, heads}) {
    EXPECT_EQ(CountKernels(value, "cublas"), 1);
    EXPECT_EQ(CountKernels(value, "transpose"), 0);
  }
}

TEST_F(GpuContraction, SmallAndIntegerProductsAreGenerated) {
  const Value step = Tanh(MatMul(In({4, 256}), In({256, 100})) / 64);
  ExpectAsTheReference(
      {step, MatMul(In({1, 900}), In({900, 70})), MatMul(In({70, 900}), In({900, 1})),
       MatMul(In({40, 50}, kI32), In({50, 60}, kI32)), MatMul(In({90, 5, 6}), In({90, 6, 7}))},
      1e-6);
  EXPECT_EQ(Unwrap(OnGpu().Profile(1, feeds, {step})).size(), 1);
}

TEST_F(GpuContraction, ReluKeepsANan) {
  Tensor tensor = Integers({170, 170});
  tensor.mutable_data<float>()[200] = kNan;
  ExpectAsTheReference({Relu(MatMul(Fed(tensor), In({170, 170})) + In({170}))});
}

TEST_F(GpuContraction, Tf32IsUsedOnlyOnRequest) {
  // TF32 has no room for the last bit of 1 + 2^-12.
  const auto fine = [&](const Dims& dims) { return In(dims) * (1 + (1.0 / 4096)); };
  const std::vector<Value> products = {MatMul(fine({1024, 128}), In({128, 512})),
                                       Convolution(fine({8, 32, 32, 32}), In({2, 2, 32, 128}))};
  for (const Value product : products) {
    const Tensor exact = Unwrap(Session(graph).Run(feeds, {product}))[0];
    EXPECT_TRUE(IsNear(Unwrap(OnGpu().Run(feeds, {product}))[0], exact, kRounding));
    const Tensor rough = Unwrap(
        Session(graph, {.device = Device::kCuda, .allow_tf32 = true}).Run(feeds, {product}))[0];
    EXPECT_TRUE(IsNear(rough, exact, 1e-3));
    // For some shapes, cuDNN's best engine is exact in any case.
    if (product.shape().rank() == 2) EXPECT_FALSE(IsNear(rough, exact, kRounding));
  }
}

struct Layer {
  Dims input;
  Dims filter;
  WindowOptions options;
  int64_t groups = 1;
};

class GpuConvolution : public GpuTest {
 protected:
  void ExpectAllThreeDirections(DType dtype, double tolerance) {
    const std::vector<Layer> layers = {
        {{2, 12, 11, 16}, {3, 3, 16, 24}, {.padding = Padding::kSame}},
        {{2, 16, 14, 3}, {5, 3, 3, 10}, {.strides = {2}, .padding = Padding::kSame}},
        {{1, 13, 13, 6}, {3, 2, 6, 5}, {.dilations = {2, 3}, .low = {6, 0}, .high = {1, 2}}},
        {{2, 11, 11, 8}, {2, 2, 4, 6}, {.strides = {4, 3}}, 2},
        {{3, 30, 7}, {4, 7, 9}, {.padding = Padding::kSame}},
        {{1, 6, 7, 8, 4}, {2, 3, 3, 4, 5}, {.strides = {1, 2, 1}, .padding = Padding::kSame}},
        {{2, 14, 14, 32}, {3, 3, 1, 32}, {.strides = {2}, .padding = Padding::kSame}, 32},
        {{2, 9, 9, 16}, {1, 1, 16, 8}, {.strides = {2}}},
    };
    for (const auto& [input, window, how, groups] : layers) {
      const Value x = In(input, dtype);
      const Value filter = In(window, dtype);
      const Value y = Convolution(x, filter, how, groups);
      std::vector<Value> values = Gradients(y * In(y.shape().sizes(), dtype), {x, filter});
      values.push_back(y);
      ExpectAsTheReference(values, tolerance);
    }
  }
};

TEST_F(GpuConvolution, OfEveryFloatType) {
  for (const DType dtype : {kF32, kF64}) ExpectAllThreeDirections(dtype, kRounding);
  ExpectAllThreeDirections(kF16, 2e-3);
  ExpectAllThreeDirections(kBF16, 8e-3);
}

TEST_F(GpuConvolution, WithRoundedOperands) {
  for (const Rounding rounding : {Rounding::kTf32, Rounding::kBf16})
    ExpectAllThreeDirections(kF32, UseRounding(rounding));
}

TEST_F(GpuConvolution, ThatCudnnRefusesAreGenerated) {
  const Simulating refusal("CUDA_SIM_REFUSE_PRODUCTS");
  ExpectAllThreeDirections(kF16, 2e-3);
}

TEST_F(GpuContraction, MatMulsThatCublasRefusesAreGenerated) {
  const Simulating refusal("CUDA_SIM_REFUSE_PRODUCTS");
  const auto before = cuda_sim::ReadCounters();
  ExpectAsTheReference(
      {MatMul(In({150, 170}), In({170, 190})) + In({190}),
       MatMul(SwapAxes(In({3, 130, 120}, kF16)), SwapAxes(In({3, 140, 130}, kF16)))});
  if (const auto after = cuda_sim::ReadCounters())
    EXPECT_EQ(after->library_calls, before.value().library_calls);
}

TEST_F(GpuContraction, ALibraryThatFailsIsReportedWithTheNodeAndItsShapes) {
  if (!cuda_sim::ReadCounters()) GTEST_SKIP() << "only the simulated libraries fail on request";
  const Value product = MatMul(In({150, 170}), In({170, 190}));
  const Value image = Convolution(In({2, 9, 9, 8}, kF16), In({3, 3, 8, 4}, kF16));
  const Simulating failure("CUDA_SIM_FAIL_PRODUCTS");
  for (const auto& [value, shapes] : {std::pair(product, "[1, 150, 170] by [1, 170, 190]"),
                                      std::pair(image, "[2, 9, 9, 8] to [2, 7, 7, 4]")}) {
    const absl::Status status = OnGpu().Run(feeds, {value}).status();
    EXPECT_TRUE(FailsWith(status, "device-failure", shapes));
    EXPECT_TRUE(FailsWith(status, "device-failure", "`" + value.name() + "`"));
  }
}

// Their sizes leave a part of a tile over each way, and one is deep enough to be split.
TEST_F(GpuContraction, SmallLayersAreOneGeneratedKernel) {
  const auto layer = [&](int64_t rows, int64_t depth, int64_t columns, DType dtype = kF32) {
    return Relu(MatMul(In({rows, depth}, dtype), Weight({depth, columns}, dtype)) +
                Weight({columns}, dtype));
  };
  const std::vector<Value> layers = {
      layer(131, 203, 197),
      layer(1100, 40, 620),
      layer(20, 8192, 40),
      layer(700, 72, 200),
      layer(150, 200, 180, kF16),
      Convolution(In({2, 30, 33, 3}), Weight({7, 7, 3, 24}), {.padding = Padding::kSame}),
      Convolution(In({1, 15, 15, 64}), Weight({3, 3, 64, 40}), {.padding = Padding::kSame})};
  for (const Rounding rounding : kRoundings) {
    UseRounding(rounding);
    ExpectAsTheReference(layers);
    for (const Value value : layers) EXPECT_EQ(CountKernels(value, "matmul"), 1) << value;
    EXPECT_EQ(Unwrap(OnGpu().Profile(1, feeds, {layers[0]})).size(), 1);
  }
  ExpectAsTheReference({MatMul(In({170, 170}, kI32), In({170, 170}, kI32))});
}

TEST_F(GpuContraction, TheTiledKernelKeepsANanInItsRow) {
  Tensor tensor = Integers({170, 171});
  tensor.mutable_data<float>()[0] = kNan;
  tensor.mutable_data<float>()[400] = INFINITY;
  const Value layer = Relu(MatMul(Fed(tensor), Weight({171, 170})));
  for (const Rounding rounding : kRoundings) {
    UseRounding(rounding);
    ExpectAsTheReference({layer});
  }
}

TEST_F(GpuContraction, NarrowWeightsStayNarrow) {
  constexpr int64_t kSide = 512;
  const auto stored = [&](DType dtype) { return graph.Constant(Integers({kSide, kSide}, dtype)); };
  const Value scales = graph.Constant(Integers({kSide}));
  for (const int64_t rows : {1, 40}) {
    const std::vector<std::pair<Value, int>> products = {
        {MatMul(In({rows, kSide}, kF16), stored(kF16)), 2},
        {MatMul(In({rows, kSide}), SwapAxes(Cast(stored(kBF16), kF32))), 2},
        {MatMul(In({rows, kSide}), (Cast(stored(kI8), kF32) - 1) * scales), 1}};
    for (const auto& [product, bytes] : products) {
      ExpectAsTheReference({product});
      const auto before = cuda_sim::ReadCounters();
      const Session session = OnGpu();
      Unwrap(session.Run(feeds, {product}));
      if (const auto after = cuda_sim::ReadCounters())
        EXPECT_LT(after->live_device_bytes - before.value().live_device_bytes,
                  kSide * kSide * (bytes + 1));
    }
  }
}

TEST_F(GpuContraction, TrainingInBf16KeepsItsWeightsInF32) {
  const Value loss = Mean(Square(Dense(Relu(Dense(In({200, 160}), 180)), 150)));
  const Effect train = Adam(1e-4).Minimize(loss);
  const double tolerance = UseRounding(Rounding::kBf16);
  const Session session = OnGpu();
  const Session exact(graph);
  std::vector<Tensor> losses;
  for (int step = 0; step < 4; ++step) {
    losses.push_back(Unwrap(session.Run(feeds, {loss}, {train}))[0]);
    const Tensor expected = Unwrap(exact.Run(feeds, {loss}, {train}))[0];
    EXPECT_TRUE(IsNear(losses.back(), expected, tolerance));
    EXPECT_FALSE(IsNear(losses.back(), expected, 1e-7));
  }
  EXPECT_LT(losses.back().item<float>(), losses.front().item<float>());
  const Tensor weights = Unwrap(session.Get(graph.Variables().front()));
  EXPECT_FALSE(weights.IdenticalTo(weights.Cast(kBF16).Cast(kF32)));
}

TEST_F(GpuContraction, AnIntegerConvolution) {
  ExpectAsTheReference({Convolution(In({2, 9, 9, 5}, kI32), In({3, 3, 5, 4}, kI32))});
}

}  // namespace
}  // namespace sluice
