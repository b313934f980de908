// Which runs move a batch norm's averages, when no optimiser makes the update.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class MovingAveragesTest : public EngineTest {
 protected:
  // After two runs. The rows' mean is 4, so that is 3 if each run moves it once.
  float MeanAfter(const std::vector<Endpoint>& fetches, bool training = true) {
    const Session session(
        graph, {.engine = GetParam(), .warnings = {.report = [this](const Diagnostic& warning) {
                                        warnings += warning.code;
                                      }}});
    for (int i = 0; i < 2; ++i) Unwrap(session.Run({{"training", training}}, fetches));
    return Unwrap(session.Get("norm/moving_mean")).item<float>();
  }

 public:
  Value rows = graph.Constant(Floats({3, 1}, {1, 2, 9}));
  Variable gain = graph.Variable("gain", Floats({1}));
  Value y = BatchNorm(rows, {.momentum = 0.5, .name = "norm"});
  Value loss = Mean(Exp(y) * gain);
  std::vector<Variable> weights = graph.TrainableVariables("norm");
  std::string warnings;
};
SLUICE_TEST_ON_BOTH_ENGINES(MovingAveragesTest);

TEST_P(MovingAveragesTest, MoveOnceWithAnUpdateByHand) {
  const std::vector<Value> gradients = Gradients(loss, weights);
  const Effect scale = AssignSub(weights[0], 0.1 * gradients[0]);
  const Effect offset = Assign(weights[1], weights[1] - Sign(Gradient(loss, weights[1])));
  EXPECT_EQ(MeanAfter({scale}), 3);
  EXPECT_EQ(MeanAfter({offset}), 3);
  EXPECT_EQ(MeanAfter({scale, offset}), 3);
  EXPECT_EQ(MeanAfter({scale, SGD(0.1).Minimize(loss)}), 3);
  EXPECT_EQ(MeanAfter({scale}, /*training=*/false), 0);
  EXPECT_EQ(warnings, "");
}

TEST_P(MovingAveragesTest, MoveWhileGradientsAreSummedOverBatches) {
  const Variable sum = graph.Variable("sum", Floats({0}), {.trainable = false});
  EXPECT_EQ(MeanAfter({AssignAdd(sum, Gradient(loss, weights[0]))}), 3);
  EXPECT_EQ(MeanAfter({AssignSub(weights[0], sum)}), 0);
}

TEST_P(MovingAveragesTest, MoveWithAnUpdateThatTakesNoGradient) {
  EXPECT_EQ(MeanAfter({AssignSub(weights[0], 0.01 * loss)}), 3);
}

TEST_P(MovingAveragesTest, MoveInEachIterationOfALoop) {
  const auto [steps] = While(
      {graph.Constant(0)}, [](Value i) { return i < 3; },
      [&](Value i) {
        const Value inner = Sum(Exp(BatchNorm(rows, {.momentum = 0.5, .name = "inner"})));
        for (const Variable& w : graph.TrainableVariables("inner"))
          AssignSub(w, 0.01 * Gradient(inner, w));
        return i + 1;
      });
  const Session session = NewSession();
  ASSERT_TRUE(Unwrap(session.Prepare({{"training"}}, {}, {steps})).Run({Tensor(true)}, {}).ok());
  EXPECT_TRUE(Matches(Unwrap(session.Get("inner/moving_mean")), Floats({3.5})));
}

TEST_P(MovingAveragesTest, StayInRunsThatDoNotTrainTheLayer) {
  const std::vector<Value> gradients = Gradients(loss, {gain, weights[0]});
  EXPECT_EQ(MeanAfter({AssignSub(gain, gradients[0])}), 0);
  EXPECT_EQ(MeanAfter({Gradient(loss, rows)}), 0);
  EXPECT_EQ(MeanAfter({loss, Assign(weights[0], 1)}), 0);
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(MeanAfter({AssignSub(gain, gradients[0] / GlobalNorm(gradients))}), 0);
}

TEST_P(MovingAveragesTest, AreLeftToARunThatWritesThemItself) {
  const Variable mean = graph.Variables("norm")[2];
  EXPECT_EQ(MeanAfter({AssignSub(weights[0], Gradient(loss, weights[0])), Assign(mean, 7)}), 7);
}

TEST_P(MovingAveragesTest, MoveOnRequestBesideGradientsForTheHost) {
  const Value gradient = Gradient(loss, weights[0]);
  EXPECT_EQ(MeanAfter({gradient, UpdateMovingAverages(loss, weights)}), 3);
  EXPECT_EQ(MeanAfter({gradient}, /*training=*/false), 0);
  EXPECT_EQ(warnings, "");
  EXPECT_EQ(MeanAfter({gradient}), 0);
  EXPECT_EQ(warnings, "missing-update");
}

}  // namespace
}  // namespace sluice
