// Steps by given gradients, over several runs, in groups, and by a rule of one's own.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using StepsTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(StepsTest);

TEST_P(StepsTest, GivenGradientsMoveWeightsAndAveragesAsMinimizeDoes) {
  const Value loss = Sum(Pow(BatchNorm(Dense(graph.Constant(Floats({3, 1}, {1, 2, 6})), 2)), 3));
  const std::vector<Variable> all = graph.Variables();
  const std::vector<Variable> weights = graph.TrainableVariables();
  const Session a = NewSession();
  const Session b = NewSession();
  Unwrap(a.Run({{"training", true}}, {}, {Momentum(0.1).Minimize(loss)}));
  Unwrap(b.Run({{"training", true}}, {},
               {Momentum(0.1).ApplyGradients(Gradients(loss, weights), weights)}));
  for (const Variable& variable : all) {
    if (IsFloat(variable.dtype()))
      EXPECT_TRUE(Matches(Unwrap(b.Get(variable)), Unwrap(a.Get(variable)))) << variable;
  }
  EXPECT_TRUE(FailsWith(b.Run({}, {}, {SGD(1).ApplyGradients({}, weights)}), "invalid-argument"));
}

TEST_P(StepsTest, AccumulatedRunsMakeOneStepByTheirMean) {
  const Variable w = graph.Variable("w", Floats({1, 1}));
  const Value x = graph.Placeholder("x", kF32, {2});
  const Effect train = Momentum(1, {.momentum = 0.5}).Minimize(Sum(w * x), {.accumulate = 2});
  const Session session = NewSession();
  const auto after = [&](const Tensor& gradient) {
    Unwrap(session.Run({{x, gradient}}, {}, {train}));
    return Unwrap(session.Get(w));
  };
  EXPECT_TRUE(Matches(after(Floats({1, 0})), Floats({1, 1})));
  EXPECT_TRUE(Matches(after(Floats({3, 8})), Floats({-1, -3})));
  EXPECT_TRUE(Matches(after(Floats({0, 0})), Floats({-1, -3})));
  EXPECT_TRUE(Matches(after(Floats({2, 0})), Floats({-3, -5})));
  EXPECT_TRUE(Matches(Unwrap(session.Get(GlobalStep(graph))), int64_t{2}));
}

TEST_P(StepsTest, BatchNormAveragesMoveOnceInEachAccumulatedOrRecomputedRun) {
  const auto block = [](Value x) { return BatchNorm(x, {.momentum = 0.5, .name = "norm"}); };
  const Value loss = Sum(Pow(Recompute(graph.Constant(Floats({2, 1}, {2, 6})), block), 3));
  const Effect train = SGD(0.1).Minimize(loss, {.accumulate = 3});
  const Session session = NewSession();
  for (const float mean : {2.0F, 3.0F, 3.5F}) {
    Unwrap(session.Run({{"training", true}}, {}, {train}));
    EXPECT_TRUE(Matches(Unwrap(session.Get("norm/moving_mean")), Floats({mean})));
  }
}

TEST_P(StepsTest, GroupsHaveTheirOwnRateAndDecayUnderOneNorm) {
  const Variable a = graph.Variable("a", 10.0F);
  const Variable b = graph.Variable("b", 10.0F);
  const Value loss = (3 * a) + (4 * b);
  const Session session = NewSession();
  Unwrap(
      session.Run({}, {}, {SGD(1).Minimize(loss, {.clip_norm = 1, .groups = {{{b}, 0.5, 0.2}}})}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(a)), 9.4F));
  EXPECT_TRUE(Matches(Unwrap(session.Get(b)), 8.6F));
  EXPECT_TRUE(FailsWith(session.Run({}, {}, {SGD(1).Minimize(loss, {.groups = {{{b}}, {{a, b}}}})}),
                        "invalid-argument"));
}

TEST_P(StepsTest, AUsersRuleKeepsItsSlots) {
  const Variable w = graph.Variable("w", Floats({0, 0}));
  const CustomOptimizer optimizer(0.5, {{"total", 1}}, [](VariableUpdate& update) {
    update.slots[0] += Sign(update.gradient) * update.step;
    update.weights -= update.rate * update.slots[0];
  });
  const Effect train = optimizer.Minimize(Sum(w * Floats({7, -7})));
  const Session session = NewSession();
  for (int i = 0; i < 2; ++i) Unwrap(session.Run({}, {}, {train}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(w)), Floats({-3, 1})));
}

}  // namespace
}  // namespace sluice
