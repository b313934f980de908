// Which variables a training step changes, and in what order.

#include <gmock/gmock.h>

#include <ranges>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using testing::ElementsAre;

class MinimizeTest : public EngineTest {
 protected:
  // The float variables that one step changes, other than the optimiser's.
  std::vector<std::string> ChangedBy(Effect step, bool training = true) {
    const Session session = NewSession();
    std::vector<std::pair<Variable, Tensor>> before;
    for (const Variable& variable : graph.Variables()) {
      if (IsFloat(variable.dtype()) && !variable.name().starts_with(step.name()))
        before.emplace_back(variable, Unwrap(session.Get(variable)));
    }
    Unwrap(session.Run({{graph.TrainingPhase(), training}}, {}, {step}));
    std::vector<std::string> changed;
    for (const auto& [variable, value] : before) {
      if (!Unwrap(session.Get(variable)).IdenticalTo(value)) changed.push_back(variable.name());
    }
    return changed;
  }

  Value Rows() { return graph.Constant(Floats({3, 1}, {1, 2, 6})); }
};
SLUICE_TEST_ON_BOTH_ENGINES(MinimizeTest);

Value Cubic(Value y) { return Sum(Square(y) * (y + 1)) + Sum(y); }

TEST_P(MinimizeTest, TakesALazyFilterAndSkipsWhatIsNotReached) {
  const Value loss = Sum(Dense(Dense(Rows(), 2), 1));
  Dense(Rows(), 1);
  const std::vector<Variable> all = graph.TrainableVariables();
  auto biases =
      all | std::views::filter([](const Variable& v) { return v.name().ends_with("bias"); });
  EXPECT_THAT(ChangedBy(AdamW(0.1).Minimize(loss, biases)),
              ElementsAre("dense_1/bias", "dense_2/bias"));
}

TEST_P(MinimizeTest, AVariableThatIsListedTwiceMovesOnce) {
  const Variable w = graph.Variable("w", 1.0F);
  const Session session = NewSession();
  Unwrap(session.Run({}, {}, {SGD(0.25).Minimize(w * 2, {w, w})}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(w)), 0.5F));
}

TEST_P(MinimizeTest, MovesTheAveragesOfJustTheBatchNormsThatItTrains) {
  const Value loss = Cubic(BatchNorm(Exp(BatchNorm(Rows()))));
  BatchNorm(Rows());
  std::vector<Variable> listed = graph.TrainableVariables();
  listed.erase(listed.begin(), listed.begin() + 2);
  EXPECT_THAT(ChangedBy(SGD(0.1).Minimize(loss, listed)),
              ElementsAre("batch_norm_2/scale", "batch_norm_2/offset", "batch_norm_2/moving_mean",
                          "batch_norm_2/moving_variance"));
}

TEST_P(MinimizeTest, MovesNoAverageInTheInferencePhase) {
  EXPECT_THAT(ChangedBy(SGD(0.1).Minimize(Cubic(BatchNorm(Rows()))), /*training=*/false),
              ElementsAre("batch_norm_1/scale", "batch_norm_1/offset"));
}

TEST_P(MinimizeTest, CountsEachApplicationThatTheLossPassesThroughInOrder) {
  const Shared norm(graph, "norm", [](Value x) { return BatchNorm(x, {.momentum = 0.5}); });
  const Value first = norm(Rows());
  norm(Rows() + 1000);
  const Value in_loop = Map(Stack({Rows() + 1, Rows() + 5}), norm);
  const Effect step = SGD(0.1).Minimize(Cubic(in_loop) + Cubic(first));
  const Session session = NewSession();
  Unwrap(session.Run({{"training", true}}, {}, {step}));
  // Halfway to each of the means 3, 4 and 8.
  EXPECT_TRUE(Matches(Unwrap(session.Get("norm/batch_norm_1/moving_mean")), Floats({5.375})));
}

TEST_P(MinimizeTest, APreparedStepTakesItsPhaseAtRunTime) {
  const Effect step = SGD(0.1).Minimize(Cubic(BatchNorm(Rows(), {.momentum = 0.5})));
  const Session session = NewSession();
  const Callable run = Unwrap(session.Prepare({{"training"}}, {}, {step}));
  for (const Tensor phase : {false, true, false}) ASSERT_TRUE(run.Run({phase}, {}).ok());
  EXPECT_TRUE(Matches(Unwrap(session.Get("batch_norm_1/moving_mean")), Floats({1.5})));
}

TEST_P(MinimizeTest, TwoStepsInOneRunBothCount) {
  const Variable w = graph.Variable("w", 0.0F);
  const Schedule rate = PiecewiseConstant({0}, {1, 10});
  const Effect first = SGD(rate).Minimize(w * 1);
  const Effect second = SGD(rate).Minimize(w * 2);
  const Effect uncounted = SGD(rate).Minimize(w * 4, {.counts_step = false});
  const Session session = NewSession();
  Unwrap(session.Run({}, {}, {uncounted, second, first}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(w)), -61.0F));
  EXPECT_TRUE(Matches(Unwrap(session.Get(GlobalStep(graph))), int64_t{2}));
}

TEST_P(MinimizeTest, TrainsInsideALoop) {
  const Variable w = graph.Variable("w", 8.0F);
  const auto [steps] = While(
      {graph.Constant(0)}, [](Value i) { return i < 3; },
      [&](Value i) {
        SGD(0.25).Minimize(Square(w));
        return i + 1;
      });
  const Session session = NewSession();
  Unwrap(session.Run({}, {steps}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(w)), 1.0F));
}

TEST_P(MinimizeTest, TrainsHalvesAndDoubles) {
  const Variable half = graph.Variable("half", Tensor(Half(1)));
  const Variable wide = graph.Variable("wide", Tensor(1.0));
  const Value loss = (Cast(half, kF64) * 1e-4) + wide;
  const Session session = NewSession();
  // The square of the first gradient is too small for f16.
  Unwrap(session.Run({}, {}, {Adam(0.25, {.epsilon = 1e-20}).Minimize(loss, {.clip_norm = 5})}));
  EXPECT_TRUE(Matches(Unwrap(session.Get(half)), Half(0.75)));
  EXPECT_TRUE(Matches(Unwrap(session.Get(wide)), 0.75));
}

// An infinite rate times a gradient of zero would leave NaN in any row that the step touched.
TEST_P(MinimizeTest, SgdAndAdagradTouchOnlyTheRowsThatWereLookedUp) {
  const Value ids = graph.Placeholder("ids", kI32, {"batch"});
  const Value rate = graph.Placeholder("rate", kF32, {});
  const Value loss = Sum(Embedding(ids, 8, 1, {.table = 1}));
  for (const Effect step : {SGD(rate).Minimize(loss), Adagrad(rate).Minimize(loss),
                            SGD(rate).Minimize(loss, {.clip_norm = 1})}) {
    const Session session = NewSession();
    Unwrap(session.Run({{ids, Ints({5, 2, 5})}, {rate, kInf}}, {}, {step}));
    EXPECT_TRUE(Matches(Unwrap(session.Get("embedding_1/table")),
                        Floats({8, 1}, {1, 1, -kInf, 1, 1, -kInf, 1, 1})));
  }
}

TEST(SparseGradientTest, ItsNormReadsOnlyItsRows) {
  constexpr int64_t kVocabulary = 100000;
  Graph graph;
  const Value ids = graph.Placeholder("ids", kI32, {"batch"});
  const Value loss = Sum(Embedding(ids, kVocabulary, 4, {.table = 1}));
  const Value norm = GlobalNorm(Gradients(loss, graph.TrainableVariables()));
  const Session session(graph);
  const std::vector<Feed> feeds = {{ids, Ints({7, 7, 7, 3, 3, 3, 3})}};
  EXPECT_TRUE(Matches(Unwrap(session.Run(feeds, {norm}))[0], 10.0F));
  for (const KernelProfile& kernel : Unwrap(session.Profile(1, feeds, {norm})))
    EXPECT_LT(kernel.bytes, kVocabulary) << kernel.kind;
}

TEST_P(MinimizeTest, AStepThatFailsChangesNothing) {
  const Value ids = graph.Placeholder("ids", kI32, {"batch"});
  const Effect step = Adam(0.1).Minimize(Cubic(BatchNorm(Embedding(ids, 4, 1, {.table = 1}))));
  const Session session = NewSession();
  EXPECT_TRUE(FailsWith(session.Run({{ids, Ints({1, 4})}, {"training", true}}, {}, {step}),
                        "index-out-of-range"));
  EXPECT_TRUE(Matches(Unwrap(session.Get("batch_norm_1/moving_mean")), Floats({0})));
  EXPECT_TRUE(Matches(Unwrap(session.Get("global_step")), int64_t{0}));
}

}  // namespace
}  // namespace sluice
