#include <gmock/gmock.h>

#include "tests/cuda/gpu_test.h"

namespace sluice {
namespace {

using GpuKernel = GpuTest;

constexpr double kRounding = 2e-6;

TEST_F(GpuKernel, MapsOnVectorsOfEveryType) {
  for (const DType dtype : {kF16, kF32, kF64, kI8, kI16, kI64}) {
    const Value x = In({520, 512}, dtype);
    ExpectAsTheReference({Maximum(x * In({512}, dtype), In({520, 1}, dtype)), x < 0});
  }
}

TEST_F(GpuKernel, MapsWhoseVectorsAreMisalignedOrCrossPadding) {
  const Value x = In({301, 516});
  ExpectAsTheReference(
      {Slice(x, 1, {.start = 1, .stop = 513}) + 1, Pad(x, {1, 3}, {0, 1}, 7), Reverse(x, 1)});
  ExpectAsTheReference({In({131'101}) * 2});
}

TEST_F(GpuKernel, ALargeMapTakesSixteenBytesAtOnce) {
  const Value x = graph.Placeholder("x", kF32, {1024, 1024});
  const std::string ptx = Unwrap(OnGpu().Emit("asm", {{x}}, {x * x}));
  EXPECT_THAT(ptx, testing::ContainsRegex("ld.global.nc.v(4.b32|2.b64)"));
  EXPECT_THAT(ptx, testing::ContainsRegex("st.global.v(4.b32|2.b64)"));
}

TEST_F(GpuKernel, ReductionsAlongRowsAndDownColumns) {
  for (const Dims& dims : std::vector<Dims>{
           {1, 7}, {3, 33}, {67, 128}, {5, 1000}, {700, 5}, {2050, 64}, {37, 4099}, {9000, 3}}) {
    const Value x = In(dims);
    ExpectAsTheReference(
        {Sum(x, 0), Sum(x, 1), Max(x, 0), Min(x, 1), Sum(x), ArgMax(x, 0), ArgMin(x, 1)});
  }
}

TEST_F(GpuKernel, ReductionsOfEveryTypeAndOverSeveralAxes) {
  for (const DType dtype : {kF16, kF64, kI8, kI32, kI64}) {
    const Value x = In({6, 50, 20, 12}, dtype);
    ExpectAsTheReference(
        {Sum(x, {0, 2}), Max(x, {1, 2, 3}), ArgMax(x, 1), Any(x > 2, {0, 1}), All(x > -3, 3)});
  }
}

TEST_F(GpuKernel, NanWinsInEveryTeam) {
  Tensor tensor = Integers({40, 900});
  for (const int64_t at : {5, 700, 1799, 20'000, 20'001}) tensor.mutable_data<float>()[at] = kNan;
  const Value x = Fed(tensor);
  ExpectAsTheReference({Max(x, 1), Min(x, 0), ArgMax(x, 1), ArgMin(x, 0), Sum(x, 1)});
}

TEST_F(GpuKernel, SoftmaxAndLayerNormAreOneKernelEach) {
  for (const Dims& dims :
       std::vector<Dims>{{1, 10}, {130, 128}, {17, 1000}, {3, 7, 515}, {16, 5000}}) {
    const Value x = In(dims);
    const Value normal = LayerNormalization(x, In({dims.back()}), In({dims.back()}));
    ExpectAsTheReference({Softmax(x), LogSoftmax(x), normal, Softmax(x, 0)}, kRounding);
    EXPECT_EQ(Unwrap(OnGpu().Profile(1, feeds, {normal})).size(), 1) << x;
    EXPECT_EQ(CountKernels(Softmax(x), "reduce"), 1) << x;
  }
}

TEST_F(GpuKernel, TransposesGoThroughTiles) {
  for (const DType dtype : {kF32, kF64, kI8}) {
    const Value turned = Transpose(In({3, 70, 45}, dtype), {0, 2, 1}) + 1;
    ExpectAsTheReference({turned, SwapAxes(In({64, 32}, dtype) > 0)});
    EXPECT_EQ(CountKernels(turned, "transpose"), 1);
  }
}

TEST_F(GpuKernel, PoolingAndItsGradient) {
  const Value x = In({4, 33, 31, 64});
  const Value pooled = MaxPool(x, {3, 3}, {.strides = {2}, .padding = Padding::kSame});
  ExpectAsTheReference({pooled, AveragePool(x, {5, 4}), Gradient(Sum(pooled), x)}, kRounding);
}

TEST_F(GpuKernel, AConcatenationOfMorePartsThanAKernelHasParameters) {
  std::vector<Operand> parts;
  for (int i = 0; i < 530; ++i) parts.emplace_back(In({2, 1 + (i % 2)}));
  ExpectAsTheReference({Concat(parts, 1)});
}

TEST_F(GpuKernel, SortingIsStableOverSeveralPasses) {
  for (const Dims& dims : std::vector<Dims>{{5, 1}, {4, 200}, {2, 257}, {1, 2500}}) {
    Tensor tensor = Integers(dims, kF32, -40, 40);
    tensor.mutable_data<float>()[tensor.size() / 2] = kNan;
    const Value x = Fed(tensor);
    ExpectAsTheReference({Sort(x).indices, Sort(x, Order::kDescending).indices});
  }
}

TEST_F(GpuKernel, ScattersKeepTheOrderOfTheirUpdates) {
  for (const int64_t count : {1, 50, 1500}) {
    const Value table = In({90, 6});
    const Value indices = Fed(Integers({count}, kI32, 0, 89));
    const Value updates = In({count, 6});
    ExpectAsTheReference({Scatter(table, indices, updates),
                          Scatter(table, indices, updates, Combine::kAdd), Gather(table, indices)});
  }
}

TEST_F(GpuKernel, LongRunningTotals) {
  ExpectAsTheReference(
      {CumSum(In({20'000}), 0), CumSum(In({3, 700, 2}, kI32), 1, {.reverse = true})});
}

TEST_F(GpuKernel, FunctionsFromLibdevice) {
  for (const DType dtype : {kF32, kF64}) {
    const Value x = Fed(Integers({300}, dtype, -900, 900)) / 1000;
    ExpectAsTheReference(
        {Sin(Round(x * 1000) * 1000), Cos(x), Tan(x), Asin(x), Sinh(x), Erfc(x), Exp(x), Log1p(x),
         Tanh(x), Pow(Abs(x), x), Atan2(x, x * x), Rem(Round(x * 1000), 7)},
        dtype == kF32 ? kRounding : 1e-14);
  }
}

TEST_F(GpuKernel, RandomNumbersAreThoseOfTheCpu) {
  ExpectAsTheReference({RandomUniform(In({300, 500}), 0, 1, {.seed = 4})});
}

}  // namespace
}  // namespace sluice
