// The layers of a decoder, its cache, and sampling from it.

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using LanguageModelTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(LanguageModelTest);

TEST_P(LanguageModelTest, NormalizesByRootMeanSquareAndInGroups) {
  EXPECT_TRUE(Gives(RmsNorm(In(Floats({1, 2}, {1, 7})), {.epsilon = 0, .scale = 10}),
                    Floats({1, 2}, {2, 14})));
  const Value image = In(Floats({1, 2, 4}, {1, 3, 0, 0, 3, 1, 10, 10}));
  EXPECT_TRUE(Gives(GroupNorm(image, 2, {.epsilon = 0, .offset = 1}),
                    Floats({1, 2, 4}, {0, 2, 0, 0, 2, 0, 2, 2})));
  EXPECT_TRUE(FailsWith(Fetch(GroupNorm(image, 3)), "shape-mismatch"));
}

TEST_P(LanguageModelTest, TanhGeluAndGroupedConvolution) {
  EXPECT_TRUE(Gives(TanhGelu(In(Floats({-1, 0, 2}))), Floats({-0.15880801, 0, 1.9545977})));
  EXPECT_TRUE(Gives(Conv1D(In(Floats({1, 1, 4}, {1, 2, 3, 4})), 2, 1, {.kernel = 1, .groups = 2}),
                    Floats({1, 1, 2}, {3, 7})));
}

TEST_P(LanguageModelTest, RotaryEmbeddingsTurnPairs) {
  const Value x = In(Floats({1, 4}, {1, 1, 0, 0}));
  const Value at = In(Ints({2}));
  const float fast = 2;
  const float slow = 0.2;
  EXPECT_TRUE(
      Gives(RotaryEmbedding(x, at, {.base = 100}),
            Floats({1, 4}, {std::cos(fast), std::cos(slow), std::sin(fast), std::sin(slow)})));
  EXPECT_TRUE(Gives(
      RotaryEmbedding(x, at, {.base = 100, .interleaved = true}),
      Floats({1, 4}, {std::cos(fast) - std::sin(fast), std::cos(fast) + std::sin(fast), 0, 0})));
}

TEST_P(LanguageModelTest, AnIgnoredLabelCountsNeitherInTheLossNorInItsMean) {
  const Value logits = In(Floats({3, 2}, {0, 0, kNan, 5, 0, 0}));
  const Value labels = In(Ints({1, -1, 0}));
  const float loss = std::numbers::ln2_v<float>;
  EXPECT_TRUE(
      Gives(SoftmaxCrossEntropy(logits, labels, {.ignored_label = -1}), Floats({loss, 0, loss})));
  EXPECT_TRUE(Gives(MeanSoftmaxCrossEntropy(logits, labels, {.ignored_label = -1}), loss));
  EXPECT_TRUE(
      Gives(MeanSoftmaxCrossEntropy(logits, (labels * 0) - 1, {.ignored_label = -1}), 0.0F));
  EXPECT_TRUE(FailsWith(Fetch(SoftmaxCrossEntropy(logits, labels, {.ignored_label = -100})),
                        "index-out-of-range"));
}

TEST_P(LanguageModelTest, GroupedHeadsShareKeysAndValues) {
  const Value queries = Sin(In(Counting({2, 4, 3, 2})));
  const Value keys = Cos(In(Counting({2, 2, 3, 2})));
  const Value repeated = Gather(keys, Ints({0, 0, 1, 1}), {.axis = 1});
  const Value difference = Attention(queries, keys, keys, {.causal = true}) -
                           Attention(queries, repeated, repeated, {.causal = true});
  EXPECT_TRUE(Gives(Max(Abs(difference)) < 1e-6, true));
}

TEST_P(LanguageModelTest, DecodingWithACacheGivesWhatTheWholeSequenceGives) {
  const Shared model(graph, "model", [](Value x, KeyValueCache* cache) {
    const AttentionOptions options = {
        .causal = true, .key_value_heads = 2, .rotary = RotaryOptions(), .cache = cache};
    for (int layer = 0; layer < 2; ++layer) x += MultiHeadAttention(x, x, 4, 2, options);
    return x;
  });
  const Value x = graph.Placeholder("x", kF32, {2, "time", 3});
  KeyValueCache cache(graph, 2, 6);
  cache.Advance(x);
  const Value cached = model(x, &cache);
  const Value whole = model(x, nullptr);
  const Effect reset = cache.Reset();

  const Session session = NewSession();
  const auto part = [&](const Tensor& all, int64_t start, int64_t stop) {
    return Unwrap(Fetch(Slice(graph.Constant(all), 1, {start, stop})))[0];
  };
  const Tensor steps = Unwrap(Fetch(Sin(In(Counting({2, 6, 3})))))[0];
  const Tensor expected = Unwrap(session.Run({{x, steps}}, {whole}))[0];
  for (int pass = 0; pass < 2; ++pass) {
    for (const auto& [start, stop] : {std::pair{0, 3}, {3, 4}, {4, 6}}) {
      const Tensor found = Unwrap(session.Run({{x, part(steps, start, stop)}}, {cached}))[0];
      EXPECT_THAT(
          found.data<float>(),
          testing::Pointwise(testing::FloatNear(1e-5), part(expected, start, stop).data<float>()));
    }
    EXPECT_TRUE(FailsWith(session.Run({{x, part(steps, 0, 1)}}, {cached}), "assertion-failed",
                          "room for 6 steps"));
    Unwrap(session.Run({}, {}, {reset}));
  }
}

TEST_P(LanguageModelTest, SamplesInProportionAmongWhatIsLeft) {
  const Value logits = BroadcastTo(Log(In(Floats({0.1, 0.5, 0.15, 0.25}))), {8000, 4});
  const auto expect_shares = [&](const SamplingOptions& options, const std::vector<float>& shares) {
    const Tensor found = Unwrap(Fetch(Mean(OneHot(SampleCategorical(logits, options), 4), 0)))[0];
    EXPECT_THAT(found.data<float>(), testing::Pointwise(testing::FloatNear(0.025), shares));
    for (size_t i = 0; i < shares.size(); ++i)
      EXPECT_EQ(found.data<float>()[i] == 0, shares[i] == 0);
  };
  expect_shares({}, {0.1, 0.5, 0.15, 0.25});
  expect_shares({.temperature = 0}, {0, 1, 0, 0});
  expect_shares({.temperature = 0.5, .top_k = 2}, {0, 0.8, 0, 0.2});
  expect_shares({.top_p = 0.8}, {0, 0.556, 0.167, 0.278});
  expect_shares({.top_k = 2, .top_p = 0.6}, {0, 1, 0, 0});
  EXPECT_TRUE(FailsWith(Fetch(SampleCategorical(logits, {.top_p = 0})), "invalid-argument"));
}

TEST(ModelSummaryTest, ListsLayersWithTheirShapesAndCounts) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"batch", 4});
  Adam(1e-3).Minimize(Mean(Dense(BatchNorm(Dense(x, 300)), 2, {.name = "head"})));
  EXPECT_EQ(CountParameters(graph).trainable, 1500 + 600 + 602);
  const std::string summary = ModelSummary(graph);
  EXPECT_THAT(summary, testing::ContainsRegex("dense_1 +f32.batch, 300. +1,500"));
  EXPECT_THAT(summary, testing::ContainsRegex("head +f32.batch, 2. +602"));
  EXPECT_THAT(summary, testing::HasSubstr("2,702"));
}

}  // namespace
}  // namespace sluice
