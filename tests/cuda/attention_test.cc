#include "tests/cuda/gpu_test.h"

namespace sluice {
namespace {

class GpuAttention : public GpuTest {
 protected:
  Value Heads(int64_t length, int64_t size, DType dtype = kF32) {
    return Transpose(In({2, length, 2, size}, dtype), {0, 2, 1, 3});
  }
  Value Scores(int64_t queries, int64_t keys, int64_t size, DType dtype = kF32) {
    return MatMul(Heads(queries, size, dtype), SwapAxes(Heads(keys, size, dtype))) / 32;
  }
};

TEST_F(GpuAttention, OfAnySizesIsOneKernel) {
  for (const auto& [queries, keys, size, width] : std::vector<std::array<int64_t, 4>>{
           {64, 128, 32, 32}, {70, 101, 20, 7}, {17, 3, 64, 64}, {33, 40, 128, 128}}) {
    const Value joined =
        Transpose(MatMul(Softmax(Scores(queries, keys, size)), Heads(keys, width)), {0, 2, 1, 3});
    for (const Rounding rounding : kRoundings) {
      ExpectAsTheReference({joined}, UseRounding(rounding));
      EXPECT_EQ(Unwrap(OnGpu().Profile(1, feeds, {joined})).size(), 1) << joined;
    }
  }
}

TEST_F(GpuAttention, IsFoundInItsUsualSpellings) {
  const Value shifted = [&] {
    const Value scores = Scores(40, 50, 16);
    return scores - Max(scores, -1, kKeepDims);
  }();
  const Value x = In({2, 70, 32}) / 4;
  const std::vector<std::pair<Value, double>> spellings = {
      {MatMul(Exp(shifted) / Sum(Exp(shifted), -1, kKeepDims), Heads(50, 16)), 2e-5},
      {MatMul(Softmax(Scores(40, 50, 16) + In({2, 1, 1, 50})), Heads(50, 16)), 2e-5},
      {MatMul(Softmax(Where(In({40, 50}) > -2, Tanh(Scores(40, 50, 16)), -INFINITY)),
              Heads(50, 16)),
       2e-5},
      {MultiHeadAttention(x, x, 2, 16, {.causal = true}), 2e-5},
      {MatMul(Softmax(Scores(40, 50, 16, kF16)), Heads(50, 16, kF16)), 2e-3},
      {MatMul(Softmax(Scores(40, 50, 16, kBF16)), Heads(50, 16, kBF16)), 1.6e-2}};
  for (const auto& [value, tolerance] : spellings) {
    ExpectAsTheReference({value}, tolerance);
    EXPECT_EQ(CountKernels(value, "attention"), 1) << value;
  }
}

TEST_F(GpuAttention, WeightsThatAreFetchedAreComputedApart) {
  const Value weights = Softmax(Scores(40, 50, 16));
  ExpectAsTheReference({weights, MatMul(weights, Heads(50, 16))}, 2e-5);
}

TEST_F(GpuAttention, RowsWithNoFiniteScoreAreAsWritten) {
  Tensor bias = Tensor::Zeros(kF32, {20, 100});
  const std::span<float> elements = bias.mutable_data<float>();
  std::ranges::fill(elements.subspan(0, 100), -INFINITY);
  std::ranges::fill(elements.subspan(100, 90), -INFINITY);
  elements[270] = kNan;
  elements[370] = INFINITY;
  elements[499] = 1e30F;
  const Value biased = MatMul(Softmax(Scores(20, 100, 16) + Fed(bias)), Heads(100, 16));
  const Value x = In({1, 20, 32}) / 4;
  const Value masked =
      MultiHeadAttention(x, x, 2, 16, {.mask = In({1, 20, 20}) + In({1, 20, 1}) > 1});
  ExpectAsTheReference({biased, masked}, 2e-5);
  EXPECT_EQ(CountKernels(masked, "attention"), 1);
}

}  // namespace
}  // namespace sluice
