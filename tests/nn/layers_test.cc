// What keras_test.cc cannot show: names, sharing, state, the phase, first weights and metrics.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using testing::ElementsAre;

using LayersTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(LayersTest);

std::vector<std::string> NamesOf(const std::vector<Variable>& variables) {
  std::vector<std::string> names;
  for (const Variable& variable : variables) names.push_back(variable.name());
  return names;
}

TEST_P(LayersTest, TakeHostTensorsAndAnyCallable) {
  const Value y = Dense(In(Floats({1, 2})), 2,
                        {.activation = [offset = 100](Value x) { return x + offset; },
                         .kernel = Floats({2, 2}, {1, 2, 3, 4}),
                         .bias = 0.5});
  EXPECT_EQ(y.name(), "dense_1");
  EXPECT_THAT(NamesOf(graph.TrainableVariables()), ElementsAre("dense_1/kernel", "dense_1/bias"));
  EXPECT_TRUE(Gives(y, Floats({107.5, 110.5})));
}

TEST_P(LayersTest, ASharedModelHasOneSetOfWeightsInEveryScopeAndLoop) {
  const Shared model(graph, "model",
                     [](Value x, int64_t units) { return Dense(Dense(x, 3), units); });
  const Value x = In(Counting({2, 2}));
  const Value direct = model(x, 1);
  const Scope elsewhere(graph, "elsewhere");
  const Value by_row = Map(x, [&](Value row) { return model(row, 1); });
  EXPECT_THAT(NamesOf(graph.TrainableVariables()),
              ElementsAre("model/dense_1/kernel", "model/dense_1/bias", "model/dense_2/kernel",
                          "model/dense_2/bias"));
  EXPECT_EQ(model.TrainableVariables(), graph.TrainableVariables());
  EXPECT_TRUE(Gives(by_row, Unwrap(Fetch(direct))[0]));
}

TEST(NamedLayersTest, TakeNoNumberAndKeepTheirNamesToThemselves) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {1, 2, 2});
  EXPECT_EQ(Dense(x, 2, {.use_bias = false, .name = "head"}).name(), "head");
  Dense(x, 2, {.use_bias = false, .name = "dense_2"});
  for (int i = 0; i < 2; ++i) Dense(x, 2, {.use_bias = false});
  EXPECT_THAT(NamesOf(graph.TrainableVariables()),
              ElementsAre("head/kernel", "dense_2/kernel", "dense_1/kernel", "dense_3/kernel"));
  Conv1D(x, 2, 1, {.name = "a"});
  BatchNorm(x, {.name = "b"});
  LayerNorm(x, {.name = "c"});
  Embedding(Cast(x, kI32), 2, 2, {.name = "d"});
  LSTM(x, 2, {.name = "e"});
  Bidirectional(GRU, x, 2, {.name = "f"});
  MultiHeadAttention(x, x, 1, 2, {.name = "g"});
  for (const char* name : {"a/kernel", "b/scale", "c/scale", "d/table", "e/kernel",
                           "f/backward/gru_1/kernel", "g/query/dense_1/kernel"})
    EXPECT_TRUE(graph.Find(name).ok()) << name;
  EXPECT_TRUE(graph.status().ok());
  Dense(x, 2, {.name = "head"});
  Bidirectional(GRU, x, 2, {.name = "f"});
  EXPECT_EQ(CodesOf(graph.status()), "duplicate-name duplicate-name");
}

TEST(SharedTest, ALayerThatOnlySomeCallsApplyNeedsAName) {
  for (const bool extra_in_first_call : {false, true}) {
    for (const std::string name : {"", "extra"}) {
      Graph graph;
      const Value x = graph.Placeholder("x", kF32, {"batch", 2});
      const Shared model(graph, "model", [&](bool with_extra) {
        const Value h = with_extra ? Dropout(Dense(x, 2, {.name = name}), 0.5) : x;
        return Dense(Dropout(h, 0.5), 2);
      });
      model(extra_in_first_call);
      model(!extra_in_first_call);
      EXPECT_EQ(CodesOf(graph.status()), name.empty() ? "invalid-argument" : "");
    }
  }
}

TEST(SharedTest, TwoOfOneNameDoNotShare) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {"batch", 2});
  const auto layer = [](Value in) { return Dense(in, 2, {.use_bias = false}); };
  {
    const Scope scope(graph, "model");
    layer(x);
  }
  const Shared first(graph, "model", layer);
  const Shared second(graph, "model", layer);
  first(second(first(x)));
  EXPECT_THAT(
      NamesOf(graph.TrainableVariables()),
      ElementsAre("model/dense_1/kernel", "model_2/dense_1/kernel", "model_3/dense_1/kernel"));
}

TEST(SharedTest, OneThatIsMadeInsideAnotherIsSharedToo) {
  Graph graph;
  const Shared outer(graph, "outer", [&](Value x) {
    const Shared inner(graph, "inner", [](Value in) { return Dense(in, 2, {.use_bias = false}); });
    return inner(inner(x));
  });
  outer(outer(graph.Placeholder("x", kF32, {"batch", 2})));
  EXPECT_THAT(NamesOf(graph.TrainableVariables()), ElementsAre("outer/inner/dense_1/kernel"));
}

TEST_P(LayersTest, KeepOpenDimensionsOpen) {
  const Value x = graph.Placeholder("x", kF32, {"batch", "time", 2});
  const Value frames = TimeDistributed(x, [](Value step) { return Dense(step, 3); });
  const Value y = MultiHeadAttention(Bidirectional(GRU, frames, 2).sequence, frames, 2, 2);
  EXPECT_EQ(y.shape(), (Shape{"batch", "time", 4}));
  const Session session = NewSession();
  const Tensor both = Unwrap(session.Run({{x, Counting({2, 3, 2})}}, {y}))[0];
  const Tensor first = Unwrap(session.Run({{x, Counting({1, 3, 2})}}, {y}))[0];
  ASSERT_EQ(both.dims(), (Dims{2, 3, 4}));
  for (int i = 0; i < 12; ++i) EXPECT_NEAR(both.data<float>()[i], first.data<float>()[i], 1e-5);
}

TEST_P(LayersTest, TrainInHalvesAndDoublesAsInFloats) {
  std::vector<Value> losses;
  std::vector<Endpoint> steps;
  for (const DType dtype : {kF32, kF16, kF64}) {
    const auto weights = [&](const Dims& dims) {
      Tensor tensor = Counting(dims);
      for (float& element : tensor.mutable_data<float>()) element = std::sin(element) / 2;
      return tensor.Cast(dtype);
    };
    Value x = BatchNorm(Dense(graph.Constant(weights({2, 3, 2})), 2, {.kernel = weights({2, 2})}));
    x = LSTM(x, 2, {.kernel = weights({2, 8}), .recurrent_kernel = weights({2, 8})}).sequence;
    const Value loss = MeanSquaredError(Attention(x, x, x, {.causal = true}), 1);
    EXPECT_EQ(loss.dtype(), dtype);
    losses.push_back(Cast(loss, kF32));
    steps.emplace_back(SGD(1).Minimize(loss));
  }
  const Session session = NewSession();
  const auto run = [&] {
    return Unwrap(session.Run({{"training", true}}, {losses[0], losses[1], losses[2]}, steps));
  };
  const auto before = run()[0].item<float>();
  const Fetched after = run();
  EXPECT_LT(after[0].item<float>(), before - 0.1);
  EXPECT_NEAR(after[1].item<float>(), after[0].item<float>(), 0x1p-8);  // A few roundings of f16.
  EXPECT_NEAR(after[2].item<float>(), after[0].item<float>(), 1e-6);
}

TEST_P(LayersTest, BatchNormFollowsThePhaseAndMovesNothingByItself) {
  const Value x = graph.Placeholder("x", kF32, {"batch", 1});
  const Value y = BatchNorm(x, {.epsilon = 0, .moving_mean = 1, .moving_variance = 4});
  const Session session = NewSession();
  const Tensor rows = Floats({2, 1}, {3, 9});
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, rows}, {"training", true}}, {y}))[0],
                      Floats({2, 1}, {-1, 1})));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, rows}, {"training", false}}, {y}))[0],
                      Floats({2, 1}, {1, 4})));
}

TEST_P(LayersTest, DropoutThinsAnewInEachTrainingRunAndInItsGradient) {
  const Value x = graph.Placeholder("x", kF32, {4000});
  const Value y = Dropout(x, 0.75);
  const Value gradient = Gradient(Sum(y), x);
  const Tensor ones = Floats(std::vector<float>(4000, 1));
  const Session session = NewSession();
  const Fetched first = Unwrap(session.Run({{x, ones}, {"training", true}}, {y, gradient}));
  const Fetched second = Unwrap(session.Run({{x, ones}, {"training", true}}, {y, gradient}));
  const int64_t kept = std::ranges::count(first[0].data<float>(), 4);
  EXPECT_NEAR(kept, 1000, 110);  // Four deviations.
  EXPECT_EQ(std::ranges::count(first[0].data<float>(), 0), 4000 - kept);
  EXPECT_TRUE(first[0].IdenticalTo(first[1]));
  EXPECT_FALSE(first[0].IdenticalTo(second[0]));
  EXPECT_TRUE(Unwrap(session.Run({{x, ones}, {"training", false}}, {y}))[0].IdenticalTo(ones));
}

TEST_P(LayersTest, StateCarriesFromRunToRunUntilAReset) {
  const Value x = graph.Placeholder("x", kF32, {1, "time", 1});
  const Value last = LSTM(x, 2, {.stateful = true}).last;
  const Effect reset = ResetStates(graph);
  const Session session = NewSession();
  const auto run = [&](const std::vector<float>& steps) {
    return Unwrap(session.Run({{x, Floats({1, std::ssize(steps), 1}, steps)}}, {last}))[0];
  };
  const Tensor whole = run({1, -2, 3, 1});
  EXPECT_FALSE(Matches(run({1, -2, 3, 1}), whole));
  Unwrap(session.Run({}, {}, {reset}));
  run({1, -2});
  EXPECT_TRUE(Matches(run({3, 1}), whole));
}

TEST_P(LayersTest, AStatefulLayerThatIsAppliedTwiceContinues) {
  const Shared layer(graph, "layer", [](Value x) { return GRU(x, 2, {.stateful = true}).last; });
  const Value x = In(Floats({1, 4, 1}, {1, -2, 3, 1}));
  const Tensor whole = Unwrap(Fetch(layer(x)))[0];
  const Value first = layer(Slice(x, 1, {0, 2}));
  EXPECT_TRUE(Gives(After({first}, layer(Slice(x, 1, {2}))), whole));
}

TEST_P(LayersTest, MaskedStepsCountForNothingWhateverTheyHold) {
  const Shared layer(graph, "layer", [](Value x, std::optional<Value> mask) {
    return Bidirectional(LSTM, x, 2, {.mask = mask}).last;
  });
  const Value plain = layer(In(Floats({1, 2, 1}, {1, 2})), std::nullopt);
  const Value padded =
      layer(In(Floats({1, 4, 1}, {1, kNan, 2, kInf})), In(Bools({1, 0, 1, 0}).Reshaped({1, 4})));
  EXPECT_TRUE(Gives(padded, Unwrap(Fetch(plain))[0]));
  const Variable kernel = layer.TrainableVariables()[0];
  EXPECT_TRUE(Gives(Gradient(padded, kernel), Unwrap(Fetch(Gradient(plain, kernel)))[0]));
}

TEST_P(LayersTest, AQueryWithNoKeyGathersZeros) {
  const Value queries = In(Floats({2, 1}, {1, 1}));
  const Value y = Attention(queries, In(Floats({2, 1}, {5, 5})), In(Floats({2, 1}, {2, 4})),
                            {.mask = In(Bools({0, 0, 1, 1}).Reshaped({2, 2}))});
  EXPECT_TRUE(Gives(y, Floats({2, 1}, {0, 3})));
  EXPECT_TRUE(Gives(All(IsFinite(Gradient(y, queries))), true));
}

TEST_P(LayersTest, SigmoidCrossEntropyIsRightAtZeroAndFarOut) {
  const Value logits = In(Floats({0, 200, -200}));
  const Value loss = SigmoidCrossEntropy(logits, 1);
  EXPECT_TRUE(Gives(loss, Floats({std::numbers::ln2_v<float>, 0, 200})));
  EXPECT_TRUE(Gives(Gradient(loss, logits), Floats({-0.5, 0, -1})));
}

TEST_P(LayersTest, InitializersHaveTheirVariances) {
  const std::vector<std::pair<Initializer, double>> cases = {
      {GlorotUniform(), 2.0 / 600}, {GlorotNormal(), 2.0 / 600},    {HeUniform(), 2.0 / 200},
      {HeNormal(), 2.0 / 200},      {LecunUniform(), 1.0 / 200},    {LecunNormal(), 1.0 / 200},
      {NormalInitializer(3), 9},    {UniformInitializer(-3, 3), 3},
  };
  for (const auto& [initializer, variance] : cases) {
    const Variable w = graph.Variable("w", kF32, {2, 2, 50, 100}, initializer);
    // Four deviations of the estimate, from 20,000 normal draws.
    EXPECT_NEAR(Unwrap(Fetch(Mean(Square(w))))[0].item<float>() / variance, 1, 0.04) << w;
  }
}

TEST_P(LayersTest, OrthogonalWeightsAreOrthogonal) {
  const Variable wide = graph.Variable("wide", kF64, {2, 5}, Orthogonal());
  const Variable tall = graph.Variable("tall", kF64, {5, 2}, Orthogonal(2));
  EXPECT_TRUE(Gives(MatMul(wide, SwapAxes(wide)), Tensor::Of<double>({2, 2}, {1, 0, 0, 1})));
  EXPECT_TRUE(Gives(MatMul(SwapAxes(tall), tall), Tensor::Of<double>({2, 2}, {4, 0, 0, 4})));
}

TEST_P(LayersTest, AMeanWeighsBatchesByTheirSize) {
  const Value x = graph.Placeholder("x", kF32, {"batch"});
  const Metric mean = StreamingMean(x);
  const Session session = NewSession();
  const auto value = [&] { return Unwrap(session.Run({}, {mean.value}))[0]; };
  EXPECT_TRUE(Matches(value(), 0.0F));
  Unwrap(session.Run({{x, Floats({1, 2, 3})}}, {}, {mean.update}));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, Floats({10})}}, {mean.update}))[0], 4.0F));
  EXPECT_TRUE(Matches(value(), 4.0F));
  Unwrap(session.Run({{x, Floats({7})}}, {}, {mean.update, mean.reset}));
  EXPECT_TRUE(Matches(value(), 7.0F));
  Unwrap(session.Run({}, {}, {mean.reset}));
  EXPECT_TRUE(Matches(value(), 0.0F));
}

TEST_P(LayersTest, MetricsCount) {
  const Value predicted = In(Bools({1, 1, 0, 0, 0, 0}));
  const Value actual = In(Bools({1, 0, 1, 1, 1, 0}));
  EXPECT_TRUE(Gives(StreamingPrecision(predicted, actual).update, 0.5F));
  EXPECT_TRUE(Gives(StreamingRecall(predicted, actual).update, 0.25F));
  // Of the 8 pairs of a positive and a negative, 6 are in order and 1 is a tie.
  const Value probabilities = In(Floats({1, 0.6, 0.8, 0.6, 0.3, 0}));
  EXPECT_TRUE(Gives(StreamingAuc(probabilities, actual).update, 6.5F / 8));
  EXPECT_TRUE(FailsWith(Fetch(StreamingAuc(probabilities * 2, actual).update), "invalid-argument",
                        "not between 0 and 1"));
  const Value logits = In(Floats({4, 2}, {0, 1, 1, 0, 0, 1, 0, 1}));
  EXPECT_TRUE(Gives(StreamingAccuracy(logits, In(Ints({1, 0, 0, 1}))).update, 0.75F));
  EXPECT_TRUE(Gives(StreamingMean(In(Floats({1, kNan, 5})), In(Ints({3, 0, 1}))).update, 2.0F));
}

}  // namespace
}  // namespace sluice
