#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using GradientsTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(GradientsTest);

TEST_P(GradientsTest, AValueIsNotItsIdentity) {
  const Value x = In(3.0F);
  const Value same = Identity(x);
  const std::vector<Value> gradients = Gradients(x * same * same, {x, same});
  EXPECT_TRUE(Gives(gradients[0], 27.0F));
  EXPECT_TRUE(Gives(gradients[1], 18.0F));
}

TEST_P(GradientsTest, ProductsAreRightAtZero) {
  const Value x = In(Floats({2, 3}, {2, 0, 3, 0, 0, 5}));
  EXPECT_TRUE(Gives(Gradient(Prod(x, 1), x), Floats({2, 3}, {0, 6, 0, 0, 0, 0})));
  const Value table = In(Floats({0, 2}));
  const Value updates = In(Floats({3, 0}));
  const std::vector<Value> gradients =
      Gradients(Scatter(table, Ints({0, 1}), updates, Combine::kMul), {table, updates});
  EXPECT_TRUE(Gives(gradients[0], Floats({3, 0})));
  EXPECT_TRUE(Gives(gradients[1], Floats({0, 2})));
}

TEST_P(GradientsTest, KinksAndExtremesHaveTheUsualSlopes) {
  const Value x = In(Floats({-200, 0, 200}));
  EXPECT_TRUE(Gives(Gradient(Relu(x), x), Floats({0, 0, 1})));
  EXPECT_TRUE(Gives(Gradient(Elu(x), x), Floats({0, 1, 1})));
  EXPECT_TRUE(Gives(Gradient(Softplus(x), x), Floats({0, 0.5, 1})));
  EXPECT_TRUE(Gives(Gradient(Pow(x, 2), x), Floats({-400, 0, 400})));
  EXPECT_TRUE(Gives(Gradient(Max(Abs(x)), x), Floats({-0.5, 0, 0.5})));
  EXPECT_TRUE(Gives(Gradient(Cast(Cast(x, kF16), kF64) * 2, x), Floats({2, 2, 2})));
}

TEST_P(GradientsTest, StopAndCustomGradients) {
  const Value x = In(Floats({1.25, 2.75}));
  EXPECT_TRUE(Gives(Gradient(x * StopGradient(x), x), Floats({1.25, 2.75})));
  const Value rounded = CustomGradient(Round(x), {x}, [&](Value g) { return std::vector{g * x}; });
  EXPECT_TRUE(Gives(rounded, Floats({1, 3})));
  EXPECT_TRUE(Gives(Gradient(rounded * 2, x), Floats({2.5, 5.5})));
  const Value looped = Map(x, [](Value element) {
    return CustomGradient(Floor(element), {element}, [](Value g) { return std::vector{g * 7}; });
  });
  EXPECT_TRUE(Gives(Gradient(looped, x), Floats({7, 7})));
  const Value wrong = CustomGradient(x, {x}, [](Value g) { return std::vector{Sum(g)}; });
  EXPECT_TRUE(FailsWith(Fetch(wrong), "shape-mismatch", "must be f32[2]"));
}

TEST_P(GradientsTest, DescentRunsInsideALoop) {
  const Variable w = graph.Variable("w", 8.0F);
  const auto [steps] = While(
      {In(0)}, [](Value i) { return i < 3; },
      [&](Value i) {
        AssignSub(w, 0.25 * Gradient(w * w, w));
        return i + 1;
      });
  const ControlDependencies after({steps});
  EXPECT_TRUE(Gives(w, 1.0F));
}

TEST_P(GradientsTest, OneLoopServesTwoBackwardPassesAndGrowsItsTape) {
  const Value x = graph.Placeholder("x", kF64, {});
  const Value count = graph.Placeholder("count", kI32, {});
  const auto [steps, power] = While(
      {0, x}, [&](Value i, Value) { return i < count; },
      [&](Value i, Value p) { return std::tuple{i + 1, p * x}; });
  const Value sum = Gradient(power, x) + Gradient(power * 2, x);
  const Session session = NewSession();
  for (const int n : {3, 5000, 0, 40}) {
    EXPECT_NEAR(Unwrap(session.Run({{x, 1.001}, {count, n}}, {sum}))[0].item<double>() /
                    (3 * (n + 1) * std::pow(1.001, n)),
                1, 1e-9);
  }
}

TEST_P(GradientsTest, WhatHasNoGradientIsReported) {
  const Value x = In(2.0F);
  const Value other = In(3.0F);
  EXPECT_TRUE(FailsWith(Fetch(Gradient(x * 2, other)), "no-gradient", "not connected"));
  EXPECT_TRUE(FailsWith(Fetch(Gradient(StopGradient(x), x)), "no-gradient"));
  EXPECT_TRUE(FailsWith(Fetch(Gradient(Cast(x, kI32), x)), "type-mismatch"));
  const Value cube = While(
      {0, x}, [](Value i, Value) { return i < 2; },
      [&](Value i, Value p) { return std::tuple{i + 1, p * x}; })[1];
  EXPECT_TRUE(Gives(Gradient(cube, x), 12.0F));
  EXPECT_TRUE(FailsWith(Fetch(Gradient(Gradient(cube, x), x)), "no-gradient",
                        "cannot be differentiated again"));
}

}  // namespace
}  // namespace sluice
