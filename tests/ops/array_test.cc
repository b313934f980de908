// array.h, slicing.h, indexing.h and sorting.h.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using ArrayTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(ArrayTest);

TEST_P(ArrayTest, ReshapingKeepsTheOrderOfElements) {
  const Value x = In(Counting({2, 1, 3, 2}));
  EXPECT_TRUE(Gives(Identity(x), Counting({2, 1, 3, 2})));
  EXPECT_TRUE(Gives(Reshape(x, {3, -1}), Counting({3, 4})));
  EXPECT_TRUE(Gives(Flatten(x), Counting({2, 6})));
  EXPECT_TRUE(Gives(ExpandDims(x, -1), Counting({2, 1, 3, 2, 1})));
  EXPECT_TRUE(Gives(Squeeze(x, {1}), Counting({2, 3, 2})));
  EXPECT_TRUE(Gives(Reshape(In(Floats({7})), {}), 7.0F));
  EXPECT_TRUE(Gives(Flatten(In(Counting({0, 2, 3}))), Counting({0, 6})));
}

TEST_P(ArrayTest, NamedDimensionsTakeTheirFedSizes) {
  const Value x = graph.Placeholder("x", kF32, {"batch", "time", 4});
  const Fetched results =
      Unwrap(NewSession().Run({{x, Counting({3, 5, 4})}},
                              {Reshape(x, {"time", "batch", 2, -1}), ShapeOf(x), Positions(x, 1)}));
  EXPECT_TRUE(Matches(results[0], Counting({5, 3, 2, 2})));
  EXPECT_TRUE(Matches(results[1], Longs({3, 5, 4})));
  EXPECT_TRUE(Matches(results[2], Longs({0, 1, 2, 3, 4})));
}

TEST_P(ArrayTest, FillsLikeAnotherValue) {
  EXPECT_TRUE(Gives(ZerosLike(In(Floats({kNan, kInf}))), Floats({0, 0})));
  EXPECT_TRUE(Gives(OnesLike(In(Bools({0, 1}))), Bools({1, 1})));
}

TEST_P(ArrayTest, Transposes) {
  EXPECT_TRUE(Gives(SwapAxes(In(Counting({2, 3}))), Floats({3, 2}, {0, 3, 1, 4, 2, 5})));
  const Value x = In(Counting({2, 2, 3}));
  EXPECT_TRUE(
      Gives(Transpose(x, {2, 0, 1}), Floats({3, 2, 2}, {0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11})));
  EXPECT_TRUE(Gives(SwapAxes(x, 0, 1), Floats({2, 2, 3}, {0, 1, 2, 6, 7, 8, 3, 4, 5, 9, 10, 11})));
  EXPECT_TRUE(Gives(Reshape(Transpose(x, {0, -1, 1}), {-1}),
                    Floats({0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11})));
}

TEST_P(ArrayTest, BroadcastsAndTiles) {
  const Value column = In(Floats({2, 1}, {1, 2}));
  EXPECT_TRUE(Gives(BroadcastTo(column, {2, 2, 2}), Floats({2, 2, 2}, {1, 1, 2, 2, 1, 1, 2, 2})));
  const Value x = In(Counting({2, 2}));
  EXPECT_TRUE(Gives(Tile(x, {1, 2}), Floats({2, 4}, {0, 1, 0, 1, 2, 3, 2, 3})));
  EXPECT_TRUE(Gives(Tile(x, {2, 1}), Floats({4, 2}, {0, 1, 2, 3, 0, 1, 2, 3})));
  EXPECT_TRUE(Gives(Tile(x, {0, 3}), Counting({0, 6})));
}

TEST_P(ArrayTest, SlicesAsPythonDoes) {
  const Value x = In(Counting({6}));
  EXPECT_TRUE(Gives(Slice(x, 0, {1, 3}), Floats({1, 2})));
  EXPECT_TRUE(Gives(Slice(x, 0, {.start = -2}), Floats({4, 5})));
  EXPECT_TRUE(Gives(Slice(x, 0, {-100, 100, 4}), Floats({0, 4})));
  EXPECT_TRUE(Gives(Slice(x, 0, {.step = -2}), Floats({5, 3, 1})));
  EXPECT_TRUE(Gives(Slice(x, 0, {4, 0, -3}), Floats({4, 1})));
  EXPECT_TRUE(Gives(Slice(x, 0, {4, 2}), Floats({})));
  const Value matrix = In(Counting({2, 3}));
  EXPECT_TRUE(Gives(Slice(matrix, -1, {.start = 1}), Floats({2, 2}, {1, 2, 4, 5})));
  EXPECT_TRUE(Gives(Reverse(matrix, 0), Floats({2, 3}, {3, 4, 5, 0, 1, 2})));
  EXPECT_TRUE(Gives(Reverse(In(Floats({})), 0), Floats({})));
}

TEST_P(ArrayTest, SplitsAndJoins) {
  const std::vector<Value> parts = Split(In(Counting({2, 4})), 1, 2);
  ASSERT_EQ(parts.size(), 2);
  EXPECT_TRUE(Gives(parts[0], Floats({2, 2}, {0, 1, 4, 5})));
  EXPECT_TRUE(Gives(parts[1], Floats({2, 2}, {2, 3, 6, 7})));
  EXPECT_TRUE(Gives(Concat({parts[1], In(Counting({2, 0})), Floats({2, 1}, {8, 9})}, -1),
                    Floats({2, 3}, {2, 3, 8, 6, 7, 9})));
  EXPECT_TRUE(Gives(Concat({parts[0], parts[1]}, 0), Floats({4, 2}, {0, 1, 4, 5, 2, 3, 6, 7})));
  EXPECT_TRUE(Gives(Stack({parts[0], parts[1]}, -1), Floats({2, 2, 2}, {0, 2, 1, 3, 4, 6, 5, 7})));
  EXPECT_TRUE(Gives(Stack({In(1.0F), 2, 3.5}), Floats({1, 2, 3.5})));
}

TEST_P(ArrayTest, Pads) {
  const Value x = In(Floats({1, 2}, {1, 2}));
  EXPECT_TRUE(Gives(Pad(x, {1, 0}, {0, 1}), Floats({2, 3}, {0, 0, 0, 1, 2, 0})));
  EXPECT_TRUE(Gives(Pad(x, {0, 2}, {0, 0}, In(7.0F)), Floats({1, 4}, {7, 7, 1, 2})));
  EXPECT_TRUE(Gives(Pad(In(Floats({})), {1}, {1}, -1), Floats({-1, -1})));
  const Value row = In(Floats({1, 2, 3}));
  EXPECT_TRUE(Gives(MirrorPad(row, {2}, {1}, Mirror::kReflect), Floats({3, 2, 1, 2, 3, 2})));
  EXPECT_TRUE(Gives(MirrorPad(row, {2}, {1}, Mirror::kSymmetric), Floats({2, 1, 1, 2, 3, 3})));
  EXPECT_TRUE(Gives(MirrorPad(In(Counting({2, 2})), {1, 0}, {0, 1}, Mirror::kReflect),
                    Floats({3, 3}, {2, 3, 2, 0, 1, 0, 2, 3, 2})));
  EXPECT_TRUE(FailsWith(Fetch(MirrorPad(row, {3}, {0}, Mirror::kReflect)), "shape-mismatch"));
}

TEST_P(ArrayTest, Gathers) {
  const Value table = In(Counting({3, 2}));
  EXPECT_TRUE(Gives(Gather(table, In(Ints({2, 0, 2}))), Floats({3, 2}, {4, 5, 0, 1, 4, 5})));
  EXPECT_TRUE(Gives(Gather(table, 1), Floats({2, 3})));
  EXPECT_TRUE(Gives(Gather(table, In(uint8_t{1}), {.axis = -1}), Floats({1, 3, 5})));
  EXPECT_TRUE(Gives(Gather(table, In(Ints({3, 1}, {1, 0, 1})), {.axis = 1, .batch_axes = 1}),
                    Floats({3, 1}, {1, 2, 5})));
  EXPECT_TRUE(Gives(Gather(table, In(Ints({}))), Counting({0, 2})));
}

TEST_P(ArrayTest, ScattersInOrder) {
  const Value x = In(Floats({2, 3, 4}));
  const Value at = In(Ints({0, 2, 0}));
  const Value updates = In(Floats({5, 1, -6}));
  EXPECT_TRUE(Gives(Scatter(x, at, updates), Floats({-6, 3, 1})));
  EXPECT_TRUE(Gives(Scatter(x, at, updates, Combine::kAdd), Floats({1, 3, 5})));
  EXPECT_TRUE(Gives(Scatter(x, at, updates, Combine::kMul), Floats({-60, 3, 4})));
  EXPECT_TRUE(Gives(Scatter(x, at, updates, Combine::kMax), Floats({5, 3, 4})));
  EXPECT_TRUE(Gives(Scatter(x, at, updates, Combine::kMin), Floats({-6, 3, 1})));
  EXPECT_TRUE(
      Gives(Scatter(In(Counting({2, 2})), 1, Floats({8, 9})), Floats({2, 2}, {0, 1, 8, 9})));
  EXPECT_TRUE(Gives(x, Floats({2, 3, 4})));
}

TEST_P(ArrayTest, AnIndexOutOfRangeFailsTheRun) {
  const Value x = In(Counting({3}));
  EXPECT_TRUE(FailsWith(Fetch(Gather(x, In(Ints({0, 3})))), "index-out-of-range",
                        "3 (at [1] of the indices) is not in [0, 3)"));
  EXPECT_TRUE(FailsWith(Fetch(Gather(x, In(-1))), "index-out-of-range", "-1 is not in"));
  EXPECT_TRUE(FailsWith(Fetch(Gather(x, 7)), "index-out-of-range", "7 is not in"));
  EXPECT_TRUE(FailsWith(Fetch(Gather(In(Floats({})), In(0))), "index-out-of-range"));
  EXPECT_TRUE(FailsWith(Fetch(Scatter(x, In(int64_t{1} << 40), 1)), "index-out-of-range"));
}

TEST_P(ArrayTest, OneHotGivesZerosOutOfRange) {
  const Value classes = In(Ints({1, -1, 2}));
  EXPECT_TRUE(Gives(OneHot(classes, 2), Floats({3, 2}, {0, 1, 0, 0, 0, 0})));
  EXPECT_TRUE(Gives(OneHot(In(2), 3, kBool), Bools({0, 0, 1})));
}

TEST_P(ArrayTest, SortsStablyWithNanOnTop) {
  const Value x = In(Floats({2, kNan, 1, 2, -kInf}));
  const Sorted up = Sort(x);
  EXPECT_TRUE(Gives(up.values, Floats({-kInf, 1, 2, 2, kNan})));
  EXPECT_TRUE(Gives(up.indices, Longs({4, 2, 0, 3, 1})));
  EXPECT_TRUE(Gives(Sort(x, Order::kDescending).indices, Longs({1, 0, 3, 2, 4})));
  EXPECT_TRUE(Gives(Sort(In(Counting({2, 0}))).values, Counting({2, 0})));
}

TEST_P(ArrayTest, TakesTheTopOfEachRow) {
  const Value x = In(Ints({2, 3}, {1, 9, 5, 7, 7, -8}));
  const Sorted top = TopK(x, 2);
  EXPECT_TRUE(Gives(top.values, Ints({2, 2}, {9, 5, 7, 7})));
  EXPECT_TRUE(Gives(top.indices, Longs({1, 2, 0, 1}).Reshaped({2, 2})));
  EXPECT_TRUE(Gives(TopK(x, 0).values, Counting({2, 0}, kI32)));
}

}  // namespace
}  // namespace sluice
