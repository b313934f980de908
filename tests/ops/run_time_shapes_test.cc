// Sizes and positions that come from values: sizing.h, selection.h and indexing.h.

#include "tests/support/engine_test.h"

namespace sluice {
namespace {

using RunTimeShapesTest = EngineTest;
SLUICE_TEST_ON_BOTH_ENGINES(RunTimeShapesTest);

TEST_P(RunTimeShapesTest, ShapesComeFromOtherValues) {
  const Value x = graph.Placeholder("x", kF32, {"batch", "time", 2});
  const Value back = Reshape(Reshape(x, {-1, 2}), {SizeAlong(x, 0), SizeAlong(x, 1), 2});
  const Value ones = BroadcastTo(graph.Constant(1.0F), {SizeAlong(x, 0), 1});
  const Value steps = Range(graph, SizeAlong(x, 1), 0, -2);
  EXPECT_EQ(back.shape(), x.shape());
  const Session session = NewSession();
  for (const auto& [batch, time, expected] :
       {std::tuple{2, 5, Longs({5, 3, 1})}, {3, 2, Longs({2})}, {1, 0, Longs({})}}) {
    const Fetched results =
        Unwrap(session.Run({{x, Counting({batch, time, 2})}}, {back, ones, steps}));
    EXPECT_TRUE(Matches(results[0], Counting({batch, time, 2})));
    EXPECT_TRUE(Matches(results[1], Floats({batch, 1}, std::vector<float>(batch, 1))));
    EXPECT_TRUE(Matches(results[2], expected));
  }
}

TEST_P(RunTimeShapesTest, SplitsBySizes) {
  const Value x = In(Counting({5}));
  const std::vector<Value> parts = Split(x, 0, {1, -1, 2});
  EXPECT_TRUE(Gives(parts[1], Floats({1, 2})));
  EXPECT_TRUE(Gives(parts[2], Floats({3, 4})));
  EXPECT_TRUE(FailsWith(Fetch(Split(x, 0, Dims{1, 2})[0]), "shape-mismatch"));
}

TEST_P(RunTimeShapesTest, SlicesStartWhereTheRunSays) {
  const Value x = In(Counting({2, 4}));
  const Value one = In(Tensor(1));
  EXPECT_TRUE(Gives(DynamicSlice(x, 1, one, 2), Floats({2, 2}, {1, 2, 5, 6})));
  EXPECT_TRUE(Gives(DynamicUpdateSlice(x, 1, one, In(Floats({2, 1}, {8, 9}))),
                    Floats({2, 4}, {0, 8, 2, 3, 4, 9, 6, 7})));
  EXPECT_TRUE(FailsWith(Fetch(DynamicSlice(x, 1, one + 2, 2)), "index-out-of-range"));
}

TEST_P(RunTimeShapesTest, ScattersAndGathersAlongAnyAxis) {
  const Value x = In(Counting({2, 3}));
  const Value nines = In(Floats({2, 1}, {9, 9}));
  const Value each = In(Ints({2, 1}, {2, 0}));
  EXPECT_TRUE(
      Gives(Scatter(x, In(Ints({1})), nines, {.axis = -1}), Floats({2, 3}, {0, 9, 2, 3, 9, 5})));
  EXPECT_TRUE(Gives(GatherAlong(x, each, 1), Floats({2, 1}, {2, 3})));
  EXPECT_TRUE(Gives(ScatterAlong(x, each, nines, {1, Combine::kAdd}),
                    Floats({2, 3}, {0, 1, 11, 12, 4, 5})));
  EXPECT_TRUE(FailsWith(Fetch(GatherAlong(x, each + 1, 1)), "index-out-of-range"));
}

TEST_P(RunTimeShapesTest, SelectsAsManyAsTheDataCallsFor) {
  const Value x = In(Floats({2, 2}, {0, 3, 2, 0}));
  EXPECT_TRUE(Gives(NonZero(x), Longs({0, 1, 1, 0}).Reshaped({2, 2}), kFromData));
  EXPECT_TRUE(Gives(BooleanMask(x, x > 0), Floats({3, 2}), kFromData));
  EXPECT_TRUE(Gives(BooleanMask(x, Sum(x, 1) > 2), Floats({1, 2}, {0, 3}), kFromData));
  EXPECT_TRUE(Gives(BooleanMask(x, x > 9), Floats({}), kFromData));
  const auto [values, inverse, counts] = Unique(In(Ints({7, 2, 7, 5})));
  EXPECT_TRUE(Gives(values, Ints({2, 5, 7}), kFromData));
  EXPECT_TRUE(Gives(inverse, Longs({2, 0, 2, 1})));
  EXPECT_TRUE(Gives(counts, Longs({1, 1, 2}), kFromData));
}

TEST_P(RunTimeShapesTest, SuppressesBoxesThatOverlap) {
  const Value boxes = In(Floats({3, 4}, {0, 0, 2, 2, 0, 0, 2, 1.8, 5, 5, 6, 6}));
  const Value scores = In(Floats({0.5, 0.9, 0.2}));
  EXPECT_TRUE(Gives(NonMaxSuppression(boxes, scores), Longs({1, 2}), kFromData));
  EXPECT_TRUE(Gives(NonMaxSuppression(boxes, scores, {.max_overlap = 0.95, .min_score = 0.3}),
                    Longs({1, 0}), kFromData));
  EXPECT_TRUE(Gives(NonMaxSuppression(boxes, scores, {.max_count = 1}), Longs({1}), kFromData));
}

TEST_P(RunTimeShapesTest, SamplesAGrid) {
  const Value image = In(Counting({1, 2, 2, 1}));
  const Value grid = In(Floats({1, 1, 3, 2}, {1, -1, 0, 0, 5, 1}));
  EXPECT_TRUE(
      Gives(GridSample(image, grid, {.align_corners = true}), Floats({1, 1, 3, 1}, {1, 1.5, 0})));
  EXPECT_TRUE(Gives(GridSample(image, grid, {.outside = Outside::kBorder}),
                    Floats({1, 1, 3, 1}, {1, 1.5, 3})));
}

TEST_P(RunTimeShapesTest, TheLargestFewOfALongRowKeepTheirOrderAtTies) {
  std::vector<float> row(5000);
  for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>(i % 1700);
  row[77] = kNan;
  const Value x = In(Floats(row));
  EXPECT_TRUE(Gives(TopK(x, 4).indices,
                    Unwrap(Fetch(Slice(Sort(x, Order::kDescending).indices, 0, {0, 4})))[0]));
}

TEST_P(RunTimeShapesTest, JoinsHundredsOfParts) {
  const Value x = In(Floats({2, 1}, {0, 300}));
  std::vector<Operand> parts;
  for (int i = 0; i < 300; ++i) parts.emplace_back(x + i);
  EXPECT_TRUE(Gives(Concat(parts, 1), Counting({2, 300})));
}

}  // namespace
}  // namespace sluice
