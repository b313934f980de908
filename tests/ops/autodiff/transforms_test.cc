// Forward derivatives, `Vmap` and `Recompute`.

#include <gmock/gmock.h>

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using TransformsTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(TransformsTest);

TEST_P(TransformsTest, AForwardDerivativeHasTheShapeOfTheResult) {
  const Value x = In(Floats({1, 2, 3}));
  const Variable w = graph.Variable("w", 2.0F);
  EXPECT_TRUE(Gives(Jvp(CumSum(Square(x) * w, 0), {x, w}, {Floats({1, 0, 1}), 0.5}),
                    Floats({4.5, 6.5, 23})));
  EXPECT_TRUE(FailsWith(Fetch(Jvp(Square(x), {x}, {Floats({1, 0})})), "shape-mismatch"));
}

TEST_P(TransformsTest, VmapGivesWhatMapGives) {
  const Value batch = Sin(In(Counting({3, 4, 2})));
  const Value w = Cos(In(Counting({2, 5})));
  const std::vector<std::function<Value(Value)>> functions = {
      [&](Value x) { return Softmax(MatMul(x, w), 0); },
      [&](Value x) { return Gather(SwapAxes(w), ArgMax(x, 0)) + Sum(x); },
      [&](Value x) { return Gather(x, ArgMin(x, 0)); },
      [&](Value x) { return Concat({Pad(Reverse(x, 0), {1, 0}, {0, 0}), SwapAxes(w)}, 0); },
      [&](Value x) { return Sort(CumSum(Reshape(x, {8}), 0)).values; },
      [&](Value x) { return Convolution(ExpandDims(x, 0), ExpandDims(w, 0)); },
      [&](Value x) { return Scatter(x, Ints({1}), Slice(x, 0, {3, 4})); },
      [&](Value x) { return Gradient(Sum(Tanh(MatMul(x, w))), w); },
      [&](Value x) { return Cond(Sum(x) > 0, [&] { return x; }, [&] { return -x; }); },
      [&](Value) { return w; }};
  for (const auto& function : functions) {
    const Value each = Vmap(batch, function);
    const Value in_turn = Map(batch, function);
    EXPECT_EQ(each.type(), in_turn.type());
    EXPECT_TRUE(Gives(Max(Abs(each - in_turn)) < 1e-5, true)) << &function - functions.data();
  }
}

TEST(VmapTest, LeavesNoLoop) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {8, 3, 3});
  const auto square = [](Value m) { return Tanh(MatMul(m, m)); };
  const auto program = [&](Value y) {
    return Unwrap(Session(graph).Emit("primitives", {{x}}, {y}));
  };
  EXPECT_THAT(program(Map(x, square)), testing::HasSubstr("sluice.loop"));
  EXPECT_THAT(program(Vmap(x, square)), testing::Not(testing::HasSubstr("sluice.loop")));
}

TEST_P(TransformsTest, ARecomputedBlockDrawsTheSameNumbersAgain) {
  const Value x = In(Counting({50})) + 1;
  const Value y = Recompute(x, [](Value h) { return Square(h) * RandomUniform(h, 1, 2); });
  EXPECT_TRUE(Gives(Max(Abs((Gradient(Sum(y), x) * x / y) - 2)) < 1e-5, true));
}

TEST(RecomputeTest, TheBlockIsComputedTwice) {
  Graph graph;
  const Value x = graph.Placeholder("x", kF32, {8});
  const auto block = [](Value h) { return Erf(Erf(h)); };
  const auto count = [&](Value y) {
    const std::string text =
        Unwrap(Session(graph).Emit(Session::Stages()[1], {{x}}, {y, Gradient(Sum(Square(y)), x)}));
    int found = 0;
    for (size_t at = 0; (at = text.find("\"erf\"", at + 1)) != std::string::npos;) ++found;
    return found;
  };
  EXPECT_GT(count(Recompute(x, block)), count(block(x)));
}

}  // namespace
}  // namespace sluice
