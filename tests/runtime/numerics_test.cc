#include <gmock/gmock.h>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

class NumericsTest : public EngineTest {
 protected:
  Session Checking() const {
    return Session(graph, {.engine = GetParam(), .check_numerics = true});
  }

  // "node: what happened there", or nothing if the run succeeds.
  std::string Culprit(Value fetch, const Tensor& fed) const {
    const absl::Status status = Checking().Run({{x, fed}}, {fetch}).status();
    if (status.ok()) return "";
    EXPECT_EQ(CodesOf(status), "non-finite");
    const Subject subject = Diagnostics(status).at(0).subjects.at(0);
    return subject.node + ": " + subject.label;
  }

 public:
  Value x = graph.Placeholder("x", kF32, {"n"});
};
SLUICE_TEST_ON_BOTH_ENGINES(NumericsTest);

TEST_P(NumericsTest, WhatIsDiscardedIsNotBlamed) {
  const Value logarithms = Log(x);
  const Value roots = Sqrt(x + 2);
  const Tensor fed = Floats({-1, 1, -3});
  EXPECT_EQ(Culprit(Where(x > 0, logarithms, 0), fed), "");
  EXPECT_EQ(Culprit(1 / (1 / (x - 1)), fed), "");
  EXPECT_EQ(Culprit(Sum(Where(x > 0, logarithms, roots)), fed), "sqrt_1: sqrt(-1) is nan, at [2]");
  EXPECT_EQ(Culprit(Gather(Concat({logarithms, roots}, 0), Ints({1, 5})), fed),
            "sqrt_1: sqrt(-1) is nan, at [2]");
  EXPECT_EQ(Culprit(Sum(Gather(logarithms, Ints({1, 2}))), fed), "log_1: log(-3) is nan, at [2]");
}

TEST_P(NumericsTest, ARowOfAProductIsFollowedAlone) {
  const Value rows = Stack({Log(x), Sqrt(x)});
  const Value product = MatMul(rows, Tensor::Zeros(kF32, {2, 3}));
  EXPECT_EQ(Culprit(Gather(product, Ints({1})), Floats({1, -4})),
            "sqrt_1: sqrt(-4) is nan, at [1]");
}

TEST_P(NumericsTest, TheEarliestCauseIsNamed) {
  const Value first = Log(x);
  EXPECT_EQ(Culprit(Sqrt(x) + first, Floats({-1})), "log_1: log(-1) is nan, at [0]");
  EXPECT_EQ(Culprit(x * 2, Floats({1, kNan})), "x: it was given nan, at [1]");
  EXPECT_EQ(Culprit(Exp(Cast(x, kF16)), Floats({12})), "exp_1: exp(12) is inf, at [0]");
}

TEST_P(NumericsTest, AnInfinityThatBecomesANanShowsBothPlaces) {
  const Value large = Exp(x);
  const Diagnostic found =
      Diagnostics(Checking().Run({{x, Floats({0, 100})}}, {large / Sum(large)}).status()).at(0);
  EXPECT_EQ(found.message, "an infinity from `exp_1` reaches `div_1` as a NaN");
  EXPECT_EQ(found.related.back().label, "div(inf, inf) is nan, at [1]");
}

TEST_P(NumericsTest, ALargeProductIsFollowedToo) {
  const Value square = BroadcastTo(x, {400, 400});
  EXPECT_THAT(Culprit(Sum(MatMul(square, square)), Floats({1e30F})),
              testing::StartsWith("mat_mul_1: matmul(f32[1, 400, 400] from 1e+30 to 1e+30"));
}

TEST_P(NumericsTest, AGradientInALoopNamesTheForwardIteration) {
  const Value total = Sum(Map(x, [](Value element) { return Sqrt(element); }));
  const Diagnostic found =
      Diagnostics(Checking().Run({{x, Floats({1, 0, 4, 9})}}, {Gradient(total, x)}).status()).at(0);
  EXPECT_THAT(found.message, testing::HasSubstr("from the gradient of `sqrt_1`"));
  ASSERT_EQ(found.iterations.size(), 1);
  EXPECT_EQ(found.iterations[0].loop, "scan_1");
  EXPECT_EQ(found.iterations[0].index, 1);
}

TEST_P(NumericsTest, ALoopThatGrowsIsFollowedToo) {
  const auto is_short = [](Value list) { return Sum(OnesLike(list)) < 20; };
  const auto extend = [](Value list) { return Concat({list, Log(list)}, 0); };
  const absl::Status status =
      Checking().Run({{x, Floats({2})}}, {While({x}, is_short, extend)[0]}).status();
  EXPECT_TRUE(FailsWith(status, "non-finite", "iteration 2 of `while_1`"));
}

TEST_P(NumericsTest, AFailedStepChangesNoVariable) {
  const Variable steps = graph.Variable("steps", 0);
  const Variable total = graph.Variable("total", 1.0F);
  const Effect step = Group({AssignAdd(steps, 1), AssignAdd(total, Sum(Log(x)))});
  const Session session = Checking();
  const Callable callable = Unwrap(session.Prepare({{x, Dims{1}}}, {}, {step}));
  EXPECT_TRUE(callable.Run({Floats({1})}, {}).ok());
  EXPECT_TRUE(
      FailsWith(callable.Run({Floats({0})}, {}), "non-finite", "reaches the variable `total`"));
  EXPECT_TRUE(Matches(Unwrap(session.Get(steps)), 1));
  EXPECT_TRUE(Matches(Unwrap(session.Get(total)), 1.0F));
}

TEST_P(NumericsTest, FindingTheCauseDoesNotPrintAgain) {
  int lines = 0;
  const Session session(
      graph,
      {.engine = GetParam(), .print = [&](std::string_view) { ++lines; }, .check_numerics = true});
  EXPECT_FALSE(
      session.Run({{x, Floats({-1, -1})}}, {Map(x, [](Value each) { return Print(Log(each)); })})
          .ok());
  EXPECT_EQ(lines, 2);
}

}  // namespace
}  // namespace sluice
