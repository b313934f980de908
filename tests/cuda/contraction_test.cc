#include "tests/cuda/gpu_test.h"

namespace sluice {
namespace {

using GpuContraction = GpuTest;

// The libraries add their products in an order of their own.
constexpr double kRounding = 2e-5;

TEST_F(GpuContraction, MatMulsOfEveryFloatTypeAndLayout) {
  for (const DType dtype : {kF16, kF32, kF64}) {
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
    EXPECT_FALSE(IsNear(rough, exact, kRounding)) << product;
  }
}

struct Layer {
  Dims input;
  Dims filter;
  WindowOptions options;
  int64_t groups = 1;
};

TEST_F(GpuContraction, ConvolutionsInAllThreeDirections) {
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
  for (const DType dtype : {kF32, kF64, kF16}) {
    for (const auto& [input, window, options, groups] : layers) {
      const Value x = In(input, dtype);
      const Value filter = In(window, dtype);
      const Value y = Convolution(x, filter, options, groups);
      std::vector<Value> values = Gradients(y * In(y.shape().sizes(), dtype), {x, filter});
      values.push_back(y);
      ExpectAsTheReference(values, dtype == kF16 ? 2e-3 : kRounding);
    }
  }
}

TEST_F(GpuContraction, AnIntegerConvolution) {
  ExpectAsTheReference({Convolution(In({2, 9, 9, 5}, kI32), In({3, 3, 5, 4}, kI32))});
}

}  // namespace
}  // namespace sluice
