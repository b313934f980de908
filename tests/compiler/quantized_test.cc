// Narrow weights and products of bytes, on each kind of processor that this one can stand for.

#include <gmock/gmock.h>
#include <ranges>

#include <cmath>
#include <random>

#include "ops/primitives/dequantize.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using testing::HasSubstr;
using testing::Not;

class QuantizedTest : public testing::Test {
 protected:
  Tensor Bytes(const Dims& dims, DType dtype) {
    Tensor tensor = Tensor::Uninitialized(dtype, dims);
    // Many are extremes, whose pairs would saturate 16 bits.
    for (std::byte& byte : tensor.mutable_bytes())
      byte =
          static_cast<std::byte>(std::array<uint64_t, 4>{random_(), 255, 127, 128}[random_() % 4]);
    return tensor;
  }
  Tensor Numbers(const Dims& dims, float low = -1, float high = 1) {
    Tensor tensor = Tensor::Uninitialized(kF32, dims);
    for (float& x : tensor.mutable_data<float>())
      x = std::uniform_real_distribution(low, high)(random_);
    return tensor;
  }
  // With `is_open`, its first size is.
  Value Fed(const Tensor& tensor, bool is_open = false) {
    std::vector<Dim> dims(tensor.dims().begin(), tensor.dims().end());
    if (is_open) dims[0] = Dim();
    const Value input = graph.Placeholder("x", tensor.dtype(), dims);
    feeds_.push_back({input, tensor});
    return input;
  }
  Value Real(Value codes, const Tensor& zero_point, const Operand& scale) {
    return (Cast(codes, kF32) - Cast(graph.Constant(zero_point), kF32)) * scale;
  }

  // The tolerance is a share of the largest element.
  void ExpectAsTheReference(Value value, double tolerance) {
    const Tensor expected =
        Unwrap(Session(graph, {.engine = Engine::kReference}).Run(feeds_, {value}))[0].Cast(kF64);
    const double largest = std::ranges::max(
        expected.data<double>() | std::views::transform([](double x) { return std::abs(x); }));
    for (const char* cpu : {"", "x86-64-v4", "x86-64-v3", "x86-64"}) {
      const absl::StatusOr<Fetched> found =
          Session(graph, {.threads = 2, .cpu = cpu}).Run(feeds_, {value});
      if (FailsWith(found, "unsupported-cpu")) continue;
      const Tensor wide = Unwrap(found)[0].Cast(kF64);
      EXPECT_THAT(wide.data<double>(), testing::Pointwise(testing::DoubleNear(tolerance * largest),
                                                          expected.data<double>()))
          << value << " on " << cpu;
    }
  }

  std::string Emit(const char* stage, Value value, const char* cpu = "znver4",
                   bool allow_bf16 = false) const {
    std::vector<FeedShape> shapes;
    for (const Feed& feed : feeds_) shapes.push_back({feed.endpoint, feed.tensor.dims()});
    return Unwrap(
        Session(graph, {.cpu = cpu, .allow_bf16 = allow_bf16}).Emit(stage, shapes, {value}));
  }

  // The operands must fit bf16 already, so that only the order of the sums may differ.
  void ExpectRightInBFloat16(Value value) {
    const Tensor expected =
        Unwrap(Session(graph, {.engine = Engine::kReference}).Run(feeds_, {value}))[0];
    const SessionOptions options = {.threads = 2, .allow_bf16 = true};
    EXPECT_THAT(Unwrap(Session(graph, options).Run(feeds_, {value}))[0].data<float>(),
                testing::Pointwise(testing::FloatNear(1e-4), expected.data<float>()))
        << value;
    EXPECT_THAT(Emit("asm", value, "znver4", /*allow_bf16=*/true), HasSubstr("vdpbf16ps")) << value;
    EXPECT_THAT(Emit("asm", value), Not(HasSubstr("vdpbf16ps")));
  }
  Tensor Coarse(const Dims& dims) { return Numbers(dims).Cast(kBF16).Cast(kF32); }

 public:
  Graph graph;

 private:
  std::mt19937 random_{5};  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  std::vector<Feed> feeds_;
};

TEST_F(QuantizedTest, ProductsOfBytesAreExact) {
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{1, 64, 70}, {19, 131, 33}, {50, 12, 400}}) {
    for (const auto& [left, right] : {std::pair(kU8, kI8), {kI8, kU8}}) {
      const Value a =
          Cast(Fed(Bytes({rows, depth}, left), rows > 1), kI32) - Cast(Fed(Bytes({}, left)), kI32);
      const Value b = Cast(graph.Constant(Bytes({depth, columns}, right)), kI32) -
                      Cast(graph.Constant(Bytes({columns}, right)), kI32);
      ExpectAsTheReference(MatMul(a, b), 0);
    }
  }
  const Value turned = SwapAxes(Cast(Fed(Bytes({2, 24, 9}, kU8)), kI32));
  const Value batched = MatMul(turned, Cast(Fed(Bytes({2, 24, 20}, kI8)), kI32));
  ExpectAsTheReference(batched, 0);
  EXPECT_THAT(Emit("asm", batched), HasSubstr("vpdpbusd"));
  EXPECT_THAT(Emit("asm", batched, "x86-64-v3"), HasSubstr("vpmaddwd"));
  EXPECT_THAT(Emit("asm", batched, "neoverse-n1"), HasSubstr("sdot"));
}

TEST_F(QuantizedTest, AConvolutionPadsItsBytesWithTheirZeroPoint) {
  for (const int64_t channels : {3, 24}) {
    const Value codes = Fed(Bytes({2, 7, 6, channels}, kU8));
    const Value filter = graph.Constant(Bytes({3, 3, channels, 160}, kI8));
    const WindowOptions window = {.strides = {2, 1}, .padding = Padding::kSame};
    ExpectAsTheReference(Convolution(Cast(codes, kI32) - 77, Cast(filter, kI32) - 3, window), 0);
    const Value y =
        Convolution(Real(codes, uint8_t{77}, 0.1), Real(filter, int8_t{0}, Numbers({160})), window);
    ExpectAsTheReference(y, 1e-6);
    EXPECT_THAT(Emit("asm", y), HasSubstr("vpdpbusd"));
  }
}

TEST_F(QuantizedTest, RoundingToBytesKeepsTiesLimitsAndNans) {
  std::vector<float> numbers = {kNan, kInf, -kInf, 3e9F, -3e9F, 0.49999997F, -0.0F};
  for (int halves = -800; halves <= 800; ++halves)
    numbers.push_back(static_cast<float>(halves) / 2);
  const Value rounded = Round(Fed(Tensor::Vector(numbers)));
  for (const DType byte : {kU8, kI8}) {
    ExpectAsTheReference(Cast(rounded, byte), 0);
    for (const double zero_point : {0.0, 3.0, 128.0, -7.0, 0.5, 300.0})
      ExpectAsTheReference(Cast(rounded + zero_point, byte), 0);
  }
}

TEST_F(QuantizedTest, CodesOfAnyCountCanBeWidenedAgain) {
  for (const int64_t count : {11, 12, 20, 27}) {
    const Value x = Fed(Numbers({count}, -200, 200));
    for (const DType dtype : {kI8, kU8}) {
      const Value wide = Cast(Cast(Round(x / 2) + 3, dtype), kI64);
      ExpectAsTheReference(wide, 0);
      EXPECT_THAT(Emit("asm", wide), HasSubstr("vpmov"));
    }
    ExpectAsTheReference(Cast(Cast(Bitcast(x * 3, kI32), kI16), kI64), 0);
  }
}

// Its scales are powers of two, so that every step is exact however they are joined.
TEST_F(QuantizedTest, AResidualBlockKeepsOnlyBytesInMemory) {
  const auto quantized = [&](Value x, double scale, uint8_t zero_point) {
    return Cast(Round(x / scale) + zero_point, kU8);
  };
  const auto layer = [&](Value codes, int64_t inputs) {
    const Value filter = Real(graph.Constant(Bytes({1, 1, inputs, 32}, kI8)), int8_t{0},
                              Tensor::Vector(std::vector(32, 0.25F)));
    return Convolution(Real(codes, uint8_t{128}, 0.5), filter) + Bytes({32}, kI8).Cast(kF32);
  };
  const Value stem = quantized(Relu(layer(Fed(Bytes({1, 8, 8, 8}, kU8)), 8)), 32, 0);
  const Value pooled = quantized(MaxPool(Real(stem, uint8_t{0}, 2), {2, 2}), 2, 0);
  const Value left = Real(quantized(layer(pooled, 32), 128, 121), uint8_t{121}, 4);
  const Value right = Real(quantized(layer(pooled, 32), 64, 128), uint8_t{128}, 2);
  const Value y = quantized(left + right, 8, 100);
  ExpectAsTheReference(y, 0);
  EXPECT_THAT(Emit("fused", y),
              Not(testing::ContainsRegex("sluice.yield [^\n]*x[0-9]+x[0-9]+x[fi]32>")));
}

TEST_F(QuantizedTest, BytesHalvesAndDoublesAreTransposedInTiles) {
  for (const DType dtype : {kU8, kI16, kF64}) {
    for (const Dims& dims : {Dims{40, 33}, Dims{9, 70}, Dims{3, 50}})
      ExpectAsTheReference(
          SwapAxes(Fed(Numbers(dims, 0, 250).Cast(dtype), /*is_open=*/dims[0] > 3)), 0);
  }
}

TEST_F(QuantizedTest, ScalesThatVaryAlongTheDepthStayWhereTheyAre) {
  const Value a = Real(Fed(Bytes({5, 64}, kU8)), uint8_t{9}, Numbers({64}));
  const Value b = Real(graph.Constant(Bytes({64, 80}, kI8)), Bytes({64, 1}, kI8), 0.5);
  ExpectAsTheReference(MatMul(a, b), 1e-6);
  ExpectAsTheReference(MatMul(Cast(Fed(Bytes({5, 64}, kU8)), kF32) - 0.5,
                              Real(graph.Constant(Bytes({64, 80}, kI8)), int8_t{0}, 2)),
                       1e-6);
}

TEST_F(QuantizedTest, PaddingDoesNotHideTheScales) {
  const Value a = Real(Fed(Bytes({5, 64}, kU8)), uint8_t{9}, 0.5);
  for (const int64_t before : {0, 4}) {
    const Value b = Real(graph.Constant(Bytes({60, 80}, kI8)), int8_t{0}, Numbers({80}));
    ExpectAsTheReference(MatMul(a, Pad(b, {before, 0}, {4 - before, 0})), 1e-6);
  }
}

TEST_F(QuantizedTest, WeightsAreStoredInTheNarrowestTypeThatLosesNothing) {
  const Value x = Fed(Numbers({3, 96}));
  const auto check = [&](Value weights, const std::string& type) {
    const Value y = MatMul(x, weights);
    ExpectAsTheReference(y, 1e-6);
    EXPECT_THAT(
        Emit("folded", y),
        testing::ContainsRegex("sluice.weight [0-9]+ : tensor<1x[0-9]+x96x[0-9]+x" + type + ">"));
  };
  Tensor numbers = Numbers({96, 100});
  numbers.mutable_data<float>()[7] = 3e-7;  // As a half, it is subnormal.
  check(graph.Constant(numbers), "f32");
  check(graph.Constant(numbers.Cast(kBF16).Cast(kF32)), "bf16");
  check(Cast(graph.Constant(numbers.Cast(kF16)), kF32), "f16");
  check(Real(graph.Constant(Bytes({96, 100}, kI8)), int8_t{0}, Numbers({100})), "i8");
  for (const float misfit : {0x1.002p0F, 0x1.02p-20F, 0x1.02p16F}) {
    Tensor nearly = numbers.Cast(kF16).Cast(kF32);
    nearly.mutable_data<float>().back() = misfit;
    check(graph.Constant(nearly), "f32");
  }
}

TEST_F(QuantizedTest, BlocksOfCodesAreMultipliedWithoutBeingWidened) {
  for (const auto& [bits, block, rows] :
       {std::array<int64_t, 3>{4, 32, 1}, {4, 128, 13}, {2, 16, 7}, {8, 48, 2}, {4, 6, 3}}) {
    for (const bool rounds : {false, true}) {
      const Value codes =
          graph.Constant(Bytes({173, 3, block * bits / 8}, bits == 8 && !rounds ? kI8 : kU8));
      const Value zero_points = Round(graph.Constant(Numbers({173, 3}, 0, rows == 1 ? 0.1 : 3)));
      const Value weights = primitive::Dequantize(codes, graph.Constant(Numbers({173, 3})),
                                                  zero_points, {bits, rounds});
      const Value y = MatMul(Fed(Numbers({rows, 3 * block}), rows > 7), SwapAxes(weights));
      ExpectAsTheReference(y, rounds ? 1e-2 : 2e-6);
      if (block % 16 == 0) EXPECT_THAT(Emit("lowered", y), HasSubstr("block_matmul"));
      if (!rounds) EXPECT_THAT(Emit("lowered", y), Not(HasSubstr("quantize_runs")));
    }
  }
}

TEST_F(QuantizedTest, RoundingActivationsKeepsZerosAndNansInTheirRows) {
  Tensor x = Numbers({3, 64});
  std::ranges::fill(x.mutable_data<float>().first(64), 0);
  x.mutable_data<float>()[100] = kNan;
  const Value scales = graph.Constant(Numbers({2, 2}));
  const Value weights = primitive::Dequantize(graph.Constant(Bytes({2, 2, 16}, kU8)), scales,
                                              ZerosLike(scales) + 8, {4, true});
  const Value y = MatMul(Fed(x), SwapAxes(weights));
  ExpectAsTheReference(Stack({Equal(y, 0), IsNan(y)}), 0);
}

TEST_F(QuantizedTest, OnRequestProductsAreOfBFloat16) {
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{40, 64, 70}, {33, 131, 33}, {50, 900, 128}}) {
    const Value x = Fed(Coarse({rows, depth}), /*is_open=*/rows == 33);
    ExpectRightInBFloat16(MatMul(x, graph.Constant(Coarse({depth, columns}))));
    ExpectRightInBFloat16(MatMul(x, Fed(Coarse({depth, columns}))));
    ExpectRightInBFloat16(MatMul(x, SwapAxes(Fed(Coarse({columns, depth})))));
    ExpectRightInBFloat16(MatMul(SwapAxes(Fed(Coarse({depth, rows}), /*is_open=*/true)),
                                 Fed(Coarse({depth, columns}), /*is_open=*/true)));
  }
  ExpectRightInBFloat16(Convolution(Fed(Coarse({2, 9, 8, 12})),
                                    graph.Constant(Coarse({3, 3, 12, 40})),
                                    {.strides = {2}, .padding = Padding::kSame}));
}

}  // namespace
}  // namespace sluice
