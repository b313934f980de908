// Runs whose shapes depend on data.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using EagerRunTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(EagerRunTest);

// Doubles in length, and is scaled, until its sum reaches the limit.
Value Grow(Value start, Value scale, Value limit) {
  return While(
      {start}, [&](Value x) { return Sum(x) < limit; },
      [&](Value x) { return Concat({x, x * scale}, 0); })[0];
}

TEST_P(EagerRunTest, BranchesDifferInSize) {
  const Value x = graph.Placeholder("x", kF32, {"n"});
  const Value y = Cond(Sum(x) > 0, [&] { return x; }, [&] { return Tile(x, {2}); });
  const Session session = NewSession();
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, Floats({1})}}, {y}))[0], Floats({1})));
  EXPECT_TRUE(Matches(Unwrap(session.Run({{x, Floats({-1})}}, {y}))[0], Floats({-1, -1})));
  EXPECT_TRUE(FailsWith(session.Prepare({{x, Dims{1}}}, {y}), "unsupported-dynamic-shape",
                        "one branch gives"));
}

TEST_P(EagerRunTest, ALoopGrowsAndHasAGradient) {
  const Value scale = In(2.0F);
  const Value grown = Grow(In(Floats({1})), scale, In(5.0F));
  EXPECT_TRUE(Matches(Unwrap(Fetch(grown))[0], Floats({1, 2, 2, 4})));
  EXPECT_TRUE(Gives(Gradient(grown, scale), 6.0F));
  EXPECT_TRUE(Gives(Map(In(Floats({2, 3, 10})),
                        [&](Value limit) { return Sum(Grow(In(Floats({1})), scale, limit)); }),
                    Floats({3, 3, 27})));
}

TEST_P(EagerRunTest, ALoopThatGrowsForLongIsNotCompiledForEachSize) {
  const Value start = graph.Placeholder("start", kF32, {Dim(), 2});
  const Value turns = graph.Placeholder("turns", kI32, {});
  const Value step = graph.Variable("step", Floats({1, 2})) * 2;
  const auto [count, rows, unchanged] = While(
      {0, start, turns}, [](Value i, Value, Value limit) { return i < limit; },
      [&](Value i, Value x, Value limit) {
        return std::tuple{i + 1, Concat({x, Max(x, 0, kKeepDims) + step}, 0), limit};
      });
  const Session session(graph, {.engine = GetParam(), .warnings = {.others = WarningLevel::kDeny}});
  for (const int n : {0, 1, 200}) {
    const Fetched results = Unwrap(session.Run({{start, Floats({1, 2}, {0, 0})}, {turns, n}},
                                               {count, Sum(rows, 0), unchanged}));
    const auto total = static_cast<float>(n * (n + 1));
    EXPECT_TRUE(Matches(results[0], n));
    EXPECT_TRUE(Matches(results[1], Floats({total, 2 * total})));
    EXPECT_TRUE(Matches(results[2], n));
  }
}

TEST_P(EagerRunTest, EffectsRunOnceAndAFailureChangesNothing) {
  const Value limit = graph.Placeholder("limit", kF32, {});
  const Variable rounds = graph.Variable("rounds", 0);
  const auto [grown] = While(
      {graph.Constant(Floats({1}))}, [&](Value x) { return Sum(x) < limit; },
      [&](Value x) {
        Assert(Print(AssignAdd(rounds, 1)) < 4, "too many");
        return Tile(x, {2});
      });
  std::string printed;
  const Session session(
      graph, {.engine = GetParam(), .print = [&](std::string_view line) { printed += line; }});
  EXPECT_EQ(Unwrap(session.Run({{limit, 3.0F}}, {grown}))[0].size(), 4);
  EXPECT_TRUE(FailsWith(session.Run({{limit, 99.0F}}, {grown}), "assertion-failed"));
  EXPECT_EQ(printed, "1234");
  EXPECT_TRUE(Matches(Unwrap(session.Get(rounds)), 2));
}

TEST_P(EagerRunTest, LargePiecesAndStaticLoopsAreCompiled) {
  const Value x = In(Tensor::Zeros(kF32, {400, 400})) + 1;
  const Value product = MatMul(x, x);
  const auto [steps, sum] = While(
      {0, Max(product)}, [](Value i, Value) { return i < 3; },
      [](Value i, Value s) { return std::tuple{i + 1, s + Cast(i, kF32)}; });
  const Value grown = Grow(In(Floats({200})), Cast(steps, kF32), sum);
  EXPECT_TRUE(Matches(Unwrap(Fetch(grown + Min(product)))[0], Floats({600, 1000})));
}

}  // namespace
}  // namespace sluice
