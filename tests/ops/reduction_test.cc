// reduction.h, normalization.h and matmul.h.

#include <cmath>
#include <numbers>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using ReductionTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(ReductionTest);

constexpr float kLog2 = std::numbers::ln2_v<float>;

TEST_P(ReductionTest, ReducesTheAxesThatItIsGiven) {
  const Value x = In(Counting({2, 2, 3}));
  EXPECT_TRUE(Gives(Sum(x), 66.0F));
  EXPECT_TRUE(Gives(Sum(x, -1), Floats({2, 2}, {3, 12, 21, 30})));
  EXPECT_TRUE(Gives(Sum(x, 1), Floats({2, 3}, {3, 5, 7, 15, 17, 19})));
  EXPECT_TRUE(Gives(Sum(x, {2, 0}), Floats({24, 42})));
  EXPECT_TRUE(Gives(Sum(x, {0, 1}, kKeepDims), Floats({1, 1, 3}, {18, 22, 26})));
  EXPECT_TRUE(Gives(Sum(x, Dims()), Counting({2, 2, 3})));
  EXPECT_TRUE(Gives(Sum(In(5)), 5));
}

TEST_P(ReductionTest, CombinesInEachWay) {
  const Value x = In(Floats({2, 4}, {1, 2, 3, 6, -1, 5, -5, 1}));
  EXPECT_TRUE(Gives(Prod(x, 1), Floats({36, 25})));
  EXPECT_TRUE(Gives(Max(x, 1), Floats({6, 5})));
  EXPECT_TRUE(Gives(Min(x, 0), Floats({-1, 2, -5, 1})));
  EXPECT_TRUE(Gives(Mean(x, 1), Floats({3, 0})));
  EXPECT_TRUE(Gives(Variance(x, 1), Floats({3.5, 13})));
  EXPECT_TRUE(Gives(All(x > 0, 1), Bools({1, 0})));
  EXPECT_TRUE(Gives(Any(x < 0, 0), Bools({1, 0, 1, 0})));
  EXPECT_TRUE(Gives(Max(In(Floats({1, kNan, 2}))), kNan));
  EXPECT_TRUE(Gives(Min(In(Floats({1, kNan, 2}))), kNan));
}

TEST_P(ReductionTest, NoElementsGiveTheIdentity) {
  const Value none = In(Floats({}));
  EXPECT_TRUE(
      Gives(Stack({Sum(none), Prod(none), Max(none), Min(none), Mean(none), LogSumExp(none)}),
            Floats({0, 1, -kInf, kInf, kNan, -kInf})));
  EXPECT_TRUE(Gives(Stack({All(none > 0), Any(none > 0)}), Bools({1, 0})));
  EXPECT_TRUE(Gives(Max(Cast(none, kI8)), int8_t{-128}));
  EXPECT_TRUE(Gives(Sum(In(Counting({0, 3})), 1), Floats({})));
}

TEST_P(ReductionTest, NarrowTypesAreNotSummedNarrowly) {
  EXPECT_TRUE(Gives(Mean(In(Ints({100, 101, 104}).Cast(kI8))), int8_t{101}));
  EXPECT_TRUE(Gives(Mean(In(Ints({-3, -4}))), -3));
  EXPECT_TRUE(Gives(Mean(In(Floats({60000, 60000}).Cast(kF16))), Half(60000)));
  EXPECT_TRUE(Gives(Sum(In(Floats(std::vector<float>(5000, 1)).Cast(kF16))), Half(5000)));
}

TEST_P(ReductionTest, LargeOffsetsDoNotSwampTheAnswer) {
  EXPECT_TRUE(Gives(Variance(In(Floats({10001, 10003}))), 1.0F));
  EXPECT_TRUE(Gives(LogSumExp(In(Floats({3, 2}, {1000, 1000, -kInf, -kInf, kInf, 0})), 1),
                    Floats({1000 + kLog2, -kInf, kInf})));
}

TEST_P(ReductionTest, FindsTheFirstExtreme) {
  const Value x = In(Floats({3, 3}, {1, 7, 7, 4, 0, 0, 5, kNan, kNan}));
  EXPECT_TRUE(Gives(ArgMax(x), Longs({1, 0, 1})));
  EXPECT_TRUE(Gives(ArgMin(x), Longs({0, 1, 1})));
  EXPECT_TRUE(Gives(ArgMax(x, 0), Longs({2, 2, 2})));
  EXPECT_TRUE(Gives(ArgMax(In(Floats({-kInf, -kInf}))), int64_t{0}));
  EXPECT_TRUE(Gives(ArgMax(In(Bools({0, 1, 1}))), int64_t{1}));
  EXPECT_TRUE(FailsWith(Fetch(ArgMax(In(Floats({})))), "shape-mismatch", "is empty"));
}

TEST_P(ReductionTest, Accumulates) {
  const Value x = In(Ints({2, 3, 4}));
  EXPECT_TRUE(Gives(CumSum(x, 0), Ints({2, 5, 9})));
  EXPECT_TRUE(Gives(CumSum(x, 0, {.exclusive = true}), Ints({0, 2, 5})));
  EXPECT_TRUE(Gives(CumSum(x, 0, {.reverse = true}), Ints({9, 7, 4})));
  EXPECT_TRUE(Gives(CumProd(x, 0), Ints({2, 6, 24})));
  EXPECT_TRUE(Gives(CumProd(x, -1, {.exclusive = true, .reverse = true}), Ints({12, 4, 1})));
  EXPECT_TRUE(Gives(CumSum(In(Counting({3, 2})), 0), Floats({3, 2}, {0, 1, 2, 4, 6, 9})));
}

TEST_P(ReductionTest, Softmax) {
  const Value x = In(Floats({3, 2}, {0, std::log(3.0F), 1000, 1000, -kInf, 2}));
  EXPECT_TRUE(Gives(Softmax(x), Floats({3, 2}, {0.25, 0.75, 0.5, 0.5, 0, 1})));
  EXPECT_TRUE(Gives(Softmax(x, 0), Floats({3, 2}, {0, 0, 1, 1, 0, 0})));
  EXPECT_TRUE(Gives(LogSoftmax(x),
                    Floats({3, 2}, {-2 * kLog2, std::log(0.75F), -kLog2, -kLog2, -kInf, 0})));
}

TEST_P(ReductionTest, CrossEntropyTakesClassesOrProbabilities) {
  // The probabilities are 1/4, 1/4, 1/2 and 1/2, 0, 1/2.
  const Value logits = In(Floats({2, 3}, {0, 0, kLog2, 5, -kInf, 5}));
  EXPECT_TRUE(Gives(SoftmaxCrossEntropy(logits, In(Ints({1, 2}))), Floats({2 * kLog2, kLog2})));
  EXPECT_TRUE(Gives(SoftmaxCrossEntropy(logits, In(Floats({2, 3}, {0.5, 0, 0.5, 1, 0, 0}))),
                    Floats({1.5 * kLog2, kLog2})));
  EXPECT_TRUE(
      FailsWith(Fetch(SoftmaxCrossEntropy(logits, In(Ints({0, 3})))), "index-out-of-range"));
}

TEST_P(ReductionTest, Normalises) {
  const Value x = In(Floats({2, 2}, {1, 10, 5, 16}));
  EXPECT_TRUE(Gives(BatchNormalization(x, Floats({3, 10}), Floats({3, 8}), Floats({1, 2}), 0.5, 1),
                    Floats({2, 2}, {-0.5, 0.5, 1.5, 4.5})));
  // The deviations are 3 and 4, and epsilon makes the divisors 5 and sqrt(32).
  const Value rows = In(Floats({2, 2}, {1, 7, 10, 2}));
  const float root_half = std::sqrt(0.5F);
  EXPECT_TRUE(Gives(LayerNormalization(rows, Floats({1, 10}), Floats({0, 1}), 16),
                    Floats({2, 2}, {-0.6, 7, root_half, 1 - (10 * root_half)})));
}

TEST_P(ReductionTest, MultipliesMatrices) {
  for (const DType dtype : {kI8, kI32, kU64, kF16, kF32, kF64}) {
    EXPECT_TRUE(Gives(MatMul(In(Counting({2, 3}, dtype)), In(Counting({3, 2}, dtype))),
                      Floats({2, 2}, {10, 13, 28, 40}).Cast(dtype)));
  }
  const Value a = In(Counting({2, 3}));
  EXPECT_TRUE(Gives(MatMul(a, SwapAxes(a)), Floats({2, 2}, {5, 14, 14, 50})));
  EXPECT_TRUE(Gives(MatMul(Floats({1, 2}, {1, -1}), a), Floats({1, 3}, {-3, -3, -3})));
  EXPECT_TRUE(Gives(MatMul(a, Floats({3, 1}, {1, 10, 100})), Floats({2, 1}, {210, 543})));
  EXPECT_TRUE(
      Gives(MatMul(In(Counting({2, 0})), In(Counting({0, 3}))), Tensor::Zeros(kF32, {2, 3})));
}

TEST_P(ReductionTest, BatchesOfMatricesBroadcast) {
  const Value rows = In(Floats({2, 1, 1, 2}, {1, 2, 3, 4}));
  const Value columns = In(Floats({3, 2, 1}, {1, 0, 0, 1, 1, 1}));
  EXPECT_TRUE(Gives(MatMul(rows, columns), Floats({2, 3, 1, 1}, {1, 2, 3, 3, 4, 7})));
  EXPECT_TRUE(Gives(MatMul(rows, In(Floats({2, 1}, {10, 1}))), Floats({2, 1, 1, 1}, {12, 34})));
}

}  // namespace
}  // namespace sluice
