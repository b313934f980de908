// Each mistake gives one diagnostic, on the line that made it, whatever is built on top.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

// Both the mistake and the check are one statement, so this file and a nearby line will do.
constexpr int kStatementLines = 3;

class MistakesTest : public testing::Test {
 protected:
  testing::AssertionResult Refused(Effect effect, std::string_view code, std::string_view text,
                                   Location location = Location::current()) const {
    const Effect on_top = Adam(0.1).Minimize(Mean(LSTM(Dense(effect.value(), 2), 2).last));
    const absl::Status status = Session(graph).Check(
        {{rows, Counting({2, 3})}, {steps, Counting({2, 4, 3})}, {"training", true}}, {}, {on_top});
    if (testing::AssertionResult fails = FailsWith(status, code, text); !fails) return fails;
    const SourceFrame place = Diagnostics(status)[0].subjects.at(0).location;
    if (place.file.ends_with("mistakes_test.cc") &&
        std::abs(place.line - static_cast<int>(location.line())) <= kStatementLines)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "it is blamed on another line:\n" << status.message();
  }

 public:
  Graph graph;
  Value phase = graph.TrainingPhase();
  Value rows = graph.Placeholder("rows", kF32, {"batch", 3});
  Value steps = graph.Placeholder("steps", kF32, {"batch", 4, 3});
};

TEST_F(MistakesTest, LayersCheckTheirInputs) {
  const Value open = graph.Placeholder("open", kF32, {2, Dim()}, Counting({2, 2}));
  EXPECT_TRUE(Refused(Dense(open, 2), "shape-mismatch", "decides the size of the weights"));
  EXPECT_TRUE(Refused(Dense(Cast(rows, kI32), 2), "type-mismatch", "must hold floats"));
  EXPECT_TRUE(Refused(Conv2D(steps, 2, 3), "shape-mismatch", "[batch, height, width, channels]"));
  EXPECT_TRUE(Refused(GlobalMaxPool(rows), "shape-mismatch", "[batch, spatial..., channels]"));
  EXPECT_TRUE(Refused(BatchNorm(Sum(rows, 0)), "shape-mismatch", "at least 2 dimensions"));
  EXPECT_TRUE(Refused(Embedding(rows, 5, 2), "type-mismatch", "the ids must hold integers"));
  EXPECT_TRUE(Refused(GRU(rows, 2).last, "shape-mismatch", "[batch, time, features]"));
}

TEST_F(MistakesTest, LayersCheckTheirSettings) {
  EXPECT_TRUE(Refused(Dense(rows, 0), "invalid-argument", "units must be at least 1, not 0"));
  EXPECT_TRUE(Refused(Dense(rows, int64_t{1} << 62), "invalid-shape", ""));
  EXPECT_TRUE(Refused(LSTM(steps, int64_t{1} << 62).last, "invalid-shape", ""));
  EXPECT_TRUE(Refused(Conv1D(steps, 2, 0), "invalid-argument", "window sizes"));
  EXPECT_TRUE(Refused(Conv1D(steps, 2, 2, {.strides = 0}), "invalid-argument", "strides"));
  EXPECT_TRUE(Refused(Dropout(rows, 1), "invalid-argument", "below 1, not 1"));
  EXPECT_TRUE(Refused(BatchNorm(rows, {.momentum = 2}), "invalid-argument", "the momentum"));
  EXPECT_TRUE(Refused(MultiHeadAttention(steps, steps, 0, 2), "invalid-argument", "heads"));
  EXPECT_TRUE(Refused(StreamingAuc(rows, rows > 0, 0).update, "invalid-argument", "bins"));
}

TEST_F(MistakesTest, FirstWeightsMustFit) {
  EXPECT_TRUE(Refused(Dense(rows, 2, {.kernel = Counting({2, 3})}), "shape-mismatch",
                      "the variable is f32[3, 2], but its initial value is f32[2, 3]"));
  EXPECT_TRUE(Refused(GRU(steps, 2, {.bias = Counting({6})}).last, "shape-mismatch", "f32[2, 6]"));
  EXPECT_TRUE(Refused(BatchNorm(rows, {.scale = Counting({2})}), "shape-mismatch", "f32[3]"));
  EXPECT_TRUE(Refused(Dense(rows, 2, {.bias = Orthogonal()}), "shape-mismatch", "orthogonal"));
  const Shared layer(graph, "layer", [](Value x) { return Dense(x, 2); });
  EXPECT_TRUE(Refused(layer(layer(rows)), "shape-mismatch", "cannot be shared as f32[2, 2]"));
}

TEST_F(MistakesTest, RecurrentLayersCheckStateAndMask) {
  EXPECT_TRUE(Refused(LSTM(steps, 2, {.stateful = true}).last, "shape-mismatch", "how many"));
  EXPECT_TRUE(
      Refused(LSTM(steps, 3, {.initial_state = {rows}}).last, "invalid-argument", "2 values"));
  EXPECT_TRUE(
      Refused(GRU(steps, 2, {.initial_state = {rows}}).last, "shape-mismatch", "initial state"));
  EXPECT_TRUE(Refused(GRU(steps, 2, {.mask = rows > 0}).last, "shape-mismatch", "the mask"));
  EXPECT_TRUE(Refused(Bidirectional(GRU, steps, -1).last, "invalid-argument", "units"));
  EXPECT_TRUE(Refused(ResetStates(graph), "invalid-argument", "no stateful layer"));
}

TEST_F(MistakesTest, AttentionAndTimeDistributedCheckShapes) {
  EXPECT_TRUE(Refused(Attention(steps, rows, rows), "shape-mismatch", "the keys"));
  EXPECT_TRUE(
      Refused(Attention(steps, steps, steps, {.mask = rows > 0}), "shape-mismatch", "mask"));
  EXPECT_TRUE(Refused(TimeDistributed(steps, [](Value x) { return Sum(x); }), "shape-mismatch",
                      "a row for each step"));
}

TEST_F(MistakesTest, LossesAndMetricsDoNotBroadcast) {
  const Value column = Sum(rows, 1, kKeepDims);
  const Value flat = Sum(rows, 1);
  EXPECT_TRUE(Refused(MeanSquaredError(column, flat), "shape-mismatch", "not broadcast"));
  EXPECT_TRUE(Refused(SigmoidCrossEntropy(flat, column), "shape-mismatch", "not broadcast"));
  EXPECT_TRUE(Refused(Huber(rows, column), "shape-mismatch", "differ in shape"));
  EXPECT_TRUE(
      Refused(StreamingAccuracy(rows, Cast(column, kI32)).update, "shape-mismatch", "labels"));
  const Value targets = graph.Placeholder("targets", kF32, {Dim()});
  EXPECT_TRUE(FailsWith(Session(graph).Run({{rows, Counting({2, 3})}, {targets, Floats({1})}},
                                           {AbsoluteError(flat, targets)}),
                        "shape-mismatch", "f32[2], and the targets, f32[1]"));
}

TEST_F(MistakesTest, MinimizeChecksItsVariables) {
  const Value loss = Mean(BatchNorm(Dense(rows, 1)));
  const Variable aside = graph.Variable("aside", 1.0F);
  Graph other;
  const SGD sgd(0.1);
  EXPECT_TRUE(Refused(sgd.Minimize(loss, graph.TrainableVariables("typo")), "invalid-argument",
                      "no variables to optimise"));
  EXPECT_TRUE(Refused(sgd.Minimize(loss, {aside}), "no-gradient", "from the loss to `aside`"));
  EXPECT_TRUE(Refused(sgd.Minimize(StopGradient(loss)), "no-gradient", "or 4 others"));
  EXPECT_TRUE(Refused(sgd.Minimize(loss, graph.Variables("batch_norm_1")), "invalid-argument",
                      "`batch_norm_1/moving_mean` is not trainable"));
  EXPECT_TRUE(Refused(sgd.Minimize(loss, {other.Variable("w", 1.0F)}), "foreign-value", ""));
  EXPECT_TRUE(Refused(sgd.Minimize(loss, {Variable()}), "empty-value", ""));
}

TEST_F(MistakesTest, MinimizeChecksItsSettings) {
  const Value y = Dense(rows, 1);
  const Value loss = Mean(y);
  EXPECT_TRUE(Refused(SGD(0.1).Minimize(y), "shape-mismatch", "the loss must be a scalar"));
  EXPECT_TRUE(Refused(SGD(-1).Minimize(loss), "invalid-argument", "the learning rate"));
  EXPECT_TRUE(Refused(SGD(rows).Minimize(loss), "shape-mismatch", "the learning rate"));
  EXPECT_TRUE(Refused(SGD(0.1).Minimize(loss, {.clip_norm = 0}), "invalid-argument", "clip_norm"));
  EXPECT_TRUE(Refused(Adam(0.1, {.beta2 = 1}).Minimize(loss), "invalid-argument", "beta2"));
  EXPECT_TRUE(Refused(SGD(CosineDecay(0.1, 0)).Minimize(loss), "invalid-argument", "steps"));
  EXPECT_TRUE(
      Refused(SGD(PiecewiseConstant({5}, {1})).Minimize(loss), "invalid-argument", "2 rates"));
}

TEST_F(MistakesTest, TheGlobalStepsNameMustBeFree) {
  graph.Placeholder("global_step", kF32, {});
  EXPECT_TRUE(Refused(SGD(0.1).Minimize(Mean(Dense(rows, 1))), "duplicate-name", "global_step"));
}

TEST(ForgottenPhaseTest, IsNamedOnceWithTheLayerThatAddedIt) {
  Graph graph;
  const Value y = Dropout(BatchNorm(BatchNorm(graph.Constant(Counting({2, 2})))), 0.5);
  const absl::Status status = Session(graph).Check({}, {y});
  ASSERT_TRUE(FailsWith(status, "missing-feed", "added by BatchNorm"));
  const std::vector<Subject> missing = Diagnostics(status)[0].subjects;
  ASSERT_EQ(missing.size(), 1);
  EXPECT_EQ(missing[0].node, "training");
  EXPECT_TRUE(missing[0].location.file.ends_with("mistakes_test.cc"));
}

}  // namespace
}  // namespace sluice
