#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using ControlFlowTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(ControlFlowTest);

TEST_P(ControlFlowTest, OnlyTheTakenBranchRuns) {
  const Value x = graph.Placeholder("x", kI32, {});
  const Value y =
      Cond(NotEqual(x, 0), [&] { return 12 / Print(x, "dividing by"); }, [] { return -1; });
  std::string printed;
  const Session session(
      graph, {.engine = GetParam(), .print = [&](std::string_view line) { printed += line; }});
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, 0}}, {y}))[0], -1));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, 4}}, {y}))[0], 3));
  EXPECT_EQ(printed, "dividing by 4");
}

TEST_P(ControlFlowTest, ATypedNumberIsCarriedInItsOwnType) {
  constexpr int64_t kTrillion = 1'000'000'000'000;
  const Value n = In(12);
  const auto [rest, power] = While(
      {n, int64_t{1}}, [](Value i, Value) { return i > 0; },
      [](Value i, Value p) { return std::tuple{i - 1, p * 10}; });
  EXPECT_TRUE(Gives(power, kTrillion));
  const Value powers =
      Scan(int64_t{1}, In(Ints({0, 0})), [](Value p, Value) { return p * 1000000; });
  EXPECT_TRUE(Gives(powers, Longs({1000000, kTrillion})));
  const Value chosen = Cond(n > 0, [] { return int64_t{1000000}; }, [] { return 0; });
  EXPECT_TRUE(Gives(chosen * chosen, kTrillion));
}

TEST_P(ControlFlowTest, BranchesGiveSeveralResults) {
  const Value x = In(Floats({1, 2}));
  const auto [a, b] =
      Cond(Sum(x) > 5, [&] { return std::tuple{x, 1}; }, [&] { return std::tuple{-x, 2.5}; });
  EXPECT_TRUE(Gives(a, Floats({-1, -2})));
  EXPECT_TRUE(Gives(b, 2.5F));
  for (const auto& [index, expected] :
       {std::pair(0, 3.0F), {1, 7.0F}, {2, 2.0F}, {-1, 2.0F}, {9, 2.0F}}) {
    EXPECT_TRUE(Gives(
        Switch(In(index), {[&] { return Sum(x); }, [] { return 7; }, [&] { return Max(x); }})[0],
        expected));
  }
}

TEST_P(ControlFlowTest, AKnownConditionRulesOutTheOtherBranchesFeeds) {
  const Value flag = graph.Placeholder("flag", kBool, {}, false);
  const Value labels = graph.Placeholder("labels", kF32, {2});
  const Value y = Cond(!flag, [] { return Floats({0}); }, [&] { return labels; });
  const Session session = NewSession();
  EXPECT_TRUE(Matches(Unwrap(session.Run({}, {y}))[0], Floats({0})));
  EXPECT_TRUE(session.Run({{flag, false}}, {y}).ok());
  EXPECT_TRUE(FailsWith(session.Run({{flag, true}}, {y}), "missing-feed", "`labels`"));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{flag, true}, {labels, Floats({1, 2})}}, {y}))[0],
                      Floats({1, 2})));
  EXPECT_TRUE(FailsWith(session.Prepare({{flag}}, {y}), "missing-feed", "`labels`"));
}

TEST_P(ControlFlowTest, RegionsArePrunedOutputByOutput) {
  const Value unfed = graph.Placeholder("unfed", kF32, {});
  const auto [i, sum] = While(
      {In(0), 0.0}, [](Value i, Value) { return i < 4; },
      [&](Value i, Value sum) { return std::tuple{i + 1, sum + unfed}; });
  EXPECT_TRUE(Gives(i, 4));
  EXPECT_TRUE(FailsWith(Fetch(sum), "missing-feed", "`unfed`"));
}

TEST_P(ControlFlowTest, ThePhaseIsOneInput) {
  const Value x = graph.Constant(1.0F);
  const Value y = InTrainPhase(x * 2, x) + InTrainPhase(0.0, 1000.0);
  const Session session = NewSession();
  EXPECT_TRUE(Matches(Unwrap(session.Run({{"training", true}}, {y}))[0], 2.0F));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{graph.TrainingPhase(), false}}, {y}))[0], 1001.0F));
  const absl::Status status = session.Run({}, {y}).status();
  EXPECT_TRUE(FailsWith(status, "missing-feed", "needs 1 placeholder"));
  EXPECT_EQ(Diagnostics(status)[0].subjects[0].label, "added by InTrainPhase");
}

TEST_P(ControlFlowTest, LoopsNestAndSwapWhatTheyCarry) {
  const auto collatz = [](Value start) {
    return While(
        {start, 0}, [](Value n, Value) { return n > 1; },
        [](Value n, Value steps) {
          return std::tuple{
              Cond(Equal(n % 2, 0), [&] { return n / 2; }, [&] { return (3 * n) + 1; }), steps + 1};
        })[1];
  };
  EXPECT_TRUE(Gives(Map(In(Ints({1, 6, 27})), collatz), Ints({0, 8, 111})));
  const std::vector<Value> fibonacci = While(
      std::vector{In(0), In(0), In(1)}, [](const auto& v) { return v[0] < 10; },
      [](const auto& v) { return std::vector{v[0] + 1, v[2], v[1] + v[2]}; });
  EXPECT_TRUE(Gives(fibonacci[1], 55));
}

TEST_P(ControlFlowTest, ScansGoEitherWayOverAnyLength) {
  const auto add = [](Value total, Value x) { return total + x; };
  EXPECT_TRUE(Gives(Scan(0, In(Floats({1, 2, 3})), add), Floats({1, 3, 6})));
  EXPECT_TRUE(Gives(Scan(0, In(Floats({1, 2, 3})), add, {.reverse = true}), Floats({6, 5, 3})));
  EXPECT_TRUE(Gives(Scan(0, In(Floats({})), add), Floats({})));
  const Scanned scanned =
      Scan({1}, {In(Ints({2, 3})), In(Counting({2, 2}))}, [](const auto& state, const auto& x) {
        return ScanStep{{state[0] * x[0]}, {x[1] + 1, state[0] > 1}};
      });
  EXPECT_TRUE(Gives(scanned.state[0], 6));
  EXPECT_TRUE(Gives(scanned.outputs[0], Floats({2, 2}, {1, 2, 3, 4})));
  EXPECT_TRUE(Gives(scanned.outputs[1], Bools({0, 1})));
}

TEST_P(ControlFlowTest, AShapeErrorCountsOnlyIfItsCodeRuns) {
  const Value x = graph.Placeholder("x", kF32, {"n"});
  const Value in_branch =
      Cond(Sum(x) > 5, [&] { return Sum(Reshape(x, {2, 2})); }, [] { return 0; });
  const Value in_loop = While(
      {Sum(x)}, [](Value s) { return s > 5; },
      [&](Value s) { return s - Sum(Reshape(x, {2, 2})); })[0];
  const Session session = NewSession();
  for (const Value y : {in_branch, in_loop}) {
    EXPECT_TRUE(session.Run({{x, Floats({1, 1, 1})}}, {y}).ok());
    EXPECT_TRUE(FailsWith(session.Run({{x, Floats({3, 3, 3})}}, {y}), "shape-mismatch", "reshape"));
  }
}

TEST_P(ControlFlowTest, AFedOutputIsStillCarried) {
  const auto [i, sum] = While(
      {graph.Constant(0), 0}, [](Value i, Value) { return i < 4; },
      [](Value i, Value sum) { return std::tuple{i + 1, sum + i}; });
  EXPECT_TRUE(Matches(Unwrap(NewSession().Run({{i, 100}}, {sum + i}))[0], 106));
}

TEST_P(ControlFlowTest, MistakesAreReported) {
  const Value x = In(Floats({1, 2}));
  const Value holds = Sum(x) > 0;
  const auto same = [&] { return x; };
  EXPECT_TRUE(FailsWith(Fetch(Cond(holds, same, [&] { return Cast(x, kI32); })), "type-mismatch",
                        "f32[2] and another i32[2]"));
  EXPECT_TRUE(FailsWith(Fetch(Cond(holds, same, [&] { return Sum(x); })), "shape-mismatch",
                        "from the other"));

  EXPECT_TRUE(FailsWith(Fetch(Cond(x > 0, same, same)), "shape-mismatch", "scalar bool"));
  EXPECT_TRUE(FailsWith(Fetch(Cond(holds, same, [] { return Value(); })), "empty-value"));
  EXPECT_TRUE(FailsWith(Fetch(Cond(Sum(MatMul(x, x)) > 0, same, [] { return Value(); })),
                        "shape-mismatch"));
  EXPECT_TRUE(FailsWith(Fetch(Cond(holds, same, [&] { return MatMul(x, x); })), "shape-mismatch"));
  const auto forever = [&](Value) { return holds; };
  EXPECT_TRUE(FailsWith(Fetch(While({x}, forever, [](Value v) { return Cast(v, kF64); })[0]),
                        "type-mismatch", "becomes f64[2]"));
  EXPECT_TRUE(FailsWith(Fetch(While({x}, forever, [](Value v) { return Sum(v); })[0]),
                        "shape-mismatch", "after an iteration"));
  EXPECT_TRUE(FailsWith(Fetch(While({x}, forever, [](Value v) { return std::tuple{v, v}; })[0]),
                        "invalid-argument"));
  EXPECT_TRUE(
      FailsWith(Fetch(Map(Sum(x), [](Value v) { return v; })), "shape-mismatch", "is a scalar"));

  Value inner;
  Cond(holds, [&] { return inner = x + 1; }, same);
  EXPECT_TRUE(FailsWith(Fetch(inner * 2), "escaped-value", "defined in the branch or loop"));
  EXPECT_TRUE(FailsWith(Fetch(Cond(holds, same, [&] { return inner; })), "escaped-value"));
  EXPECT_TRUE(FailsWith(Fetch(inner), "escaped-value", "cannot fetch"));
  Graph other;
  EXPECT_TRUE(FailsWith(Fetch(Cond(holds, same, [&] { return other.Constant(Floats({1, 2})); })),
                        "foreign-value"));
}

}  // namespace
}  // namespace sluice
