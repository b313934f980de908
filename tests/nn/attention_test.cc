// Which keys a query sees. All scores are equal here, so a result is the mean of those keys'
// values.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class AttentionTest : public EngineTest {
 protected:
  // The values are 0, 1, 2... through all of the batch.
  Value Attend(int64_t batch, int64_t queries, int64_t keys, const AttentionOptions& options) {
    const Value values = In(Counting({batch, keys, 1}));
    return Attention(In(Tensor::Zeros(kF32, {batch, queries, 1})), values, values, options);
  }

  Value Diagonal() { return In(Bools({1, 0, 0, 1}).Reshaped({2, 2})); }
};
SLUICE_TEST_ON_BOTH_ENGINES(AttentionTest);

TEST_P(AttentionTest, ACausalMaskLiesWhereItsAlignmentSays) {
  const AttentionOptions first = {.causal = true, .alignment = CausalAlignment::kTopLeft};
  const AttentionOptions last = {.causal = true, .alignment = CausalAlignment::kBottomRight};
  EXPECT_TRUE(Gives(Attend(1, 2, 4, first), Floats({1, 2, 1}, {0, 0.5})));
  EXPECT_TRUE(Gives(Attend(1, 2, 4, last), Floats({1, 2, 1}, {1, 1.5})));
  EXPECT_TRUE(Gives(Attend(1, 4, 2, last), Floats({1, 4, 1}, {0, 0, 0, 0.5})));
  EXPECT_TRUE(Gives(Attend(1, 2, 2, {.causal = true}), Floats({1, 2, 1}, {0, 0.5})));
}

TEST_P(AttentionTest, AnAlignmentIsNeverGuessed) {
  EXPECT_TRUE(FailsWith(Fetch(Attend(1, 1, 4, {.causal = true})), "shape-mismatch", "alignment"));
  EXPECT_TRUE(FailsWith(Fetch(Attend(1, 4, 2, {.causal = true})), "shape-mismatch", "alignment"));
  EXPECT_TRUE(FailsWith(Fetch(Attend(1, 2, 2, {.alignment = CausalAlignment::kTopLeft})),
                        "invalid-argument", "`causal`"));
  const Value x = graph.Placeholder("x", kF32, {1, "new", 2});
  const Value memory = graph.Placeholder("memory", kF32, {1, "all", 2});
  const Value y = MultiHeadAttention(x, memory, 2, 2, {.causal = true});
  const auto run = [&](int64_t keys) {
    return NewSession().Run({{x, Counting({1, 2, 2})}, {memory, Counting({1, keys, 2})}}, {y});
  };
  EXPECT_TRUE(run(2).ok());
  EXPECT_TRUE(FailsWith(run(3), "shape-mismatch", "alignment"));
}

TEST_P(AttentionTest, DecodingTheLastStepMatchesTheWholeSequence) {
  const Shared layer(graph, "layer", [](Value x, Value memory) {
    return MultiHeadAttention(x, memory, 2, 2,
                              {.causal = true, .alignment = CausalAlignment::kBottomRight});
  });
  const Value x = Sin(In(Counting({1, 4, 2})));
  EXPECT_TRUE(
      Gives(Max(Abs(layer(Slice(x, 1, {3}), x) - Slice(layer(x, x), 1, {3}))) < 1e-5, true));
}

TEST_P(AttentionTest, MasksOfKeysAndOfPairsHaveTheirOwnOptions) {
  EXPECT_TRUE(Gives(Attend(2, 2, 2, {.key_mask = Diagonal()}), Floats({2, 2, 1}, {0, 0, 3, 3})));
  EXPECT_TRUE(Gives(Attend(2, 2, 2, {.pair_mask = Diagonal()}), Floats({2, 2, 1}, {0, 1, 2, 3})));
  EXPECT_TRUE(Gives(Attend(2, 2, 2, {.key_mask = Diagonal(), .pair_mask = Diagonal()}),
                    Floats({2, 2, 1}, {0, 0, 0, 3})));
  EXPECT_TRUE(Gives(Attend(2, 1, 2, {.mask = Diagonal()}), Floats({2, 1, 1}, {0, 3})));
  EXPECT_TRUE(FailsWith(Fetch(Attend(2, 2, 2, {.mask = Diagonal()})), "shape-mismatch",
                        "`key_mask` or as `pair_mask`"));
}

TEST_P(AttentionTest, AMaskIsAmbiguousUnlessItsSizesOrItsNamesDecide) {
  const Value x = graph.Placeholder("x", kF32, {"batch", "time", 2});
  const auto run = [&](const Dim& rows, int64_t batch) {
    const Value mask = graph.Placeholder("mask", kBool, {rows, "time"});
    return NewSession().Run({{x, Counting({batch, 2, 2})}, {mask, Counting({batch, 2}, kBool)}},
                            {MultiHeadAttention(x, x, 2, 2, {.mask = mask})});
  };
  EXPECT_TRUE(run("batch", 2).ok());
  EXPECT_TRUE(run(Dim(), 3).ok());
  EXPECT_TRUE(FailsWith(run(Dim(), 2), "shape-mismatch", "could be"));
  EXPECT_TRUE(FailsWith(run("time", 2), "shape-mismatch", "could be"));
}

}  // namespace
}  // namespace sluice
