// Fetches that extend a feed in place.

#include "executor/growing_tensor.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

const void* BufferOf(const Tensor& tensor) {
  const GrowingTensor* growing = GrowingTensor::Of(tensor);
  return growing != nullptr ? growing->address() : nullptr;
}

class GrowingTest : public testing::Test {
 protected:
  static Tensor Rows(int64_t count, float first) {
    Tensor rows = Counting({2, count, 8});
    for (float& x : rows.mutable_data<float>()) x += first;
    return rows;
  }
  Fetched Step(const Tensor& cache, const Tensor& rows, const RunOptions& options = {}) const {
    const std::vector<Feed> feeds = {{past, cache}, {added, rows}};
    Fetched results = Unwrap(session.Run(feeds, {present, total}, {}, options));
    const Fetched expected = Unwrap(reference.Run(feeds, {present, total}));
    EXPECT_TRUE(results[0].IdenticalTo(expected[0]));
    EXPECT_TRUE(Matches(results[1], expected[1]));
    return results;
  }

  Graph graph;
  Value past = graph.Placeholder("past", kF32, {2, "length", 8});
  Value added = graph.Placeholder("added", kF32, {2, "count", 8});
  Value present = Concat({past, added * 2}, 1);
  Value total = Sum(present, {1});
  Session session{graph, {.threads = 2}};
  Session reference{graph, {.engine = Engine::kReference}};
};

TEST_F(GrowingTest, ACacheThatIsFedBackSeldomMoves) {
  Tensor cache = Rows(0, 0);
  int moves = 0;
  for (int step = 0; step < 200; ++step) {
    const Tensor longer = Step(cache, Rows(step % 7 == 0 ? 3 : 1, static_cast<float>(step)))[0];
    if (cache.dims()[1] >= 32) moves += BufferOf(longer) != BufferOf(cache) ? 1 : 0;
    cache = longer;
  }
  EXPECT_NE(BufferOf(cache), nullptr);
  EXPECT_EQ(moves, cache.dims()[1] / 64);
}

TEST_F(GrowingTest, NoTensorChangesWhenAnotherGrowsOrIsWritten) {
  const Tensor trunk =
      Unwrap(session.Run({{past, Rows(40, 0)}, {added, Rows(1, 5)}}, {present}))[0];
  const auto grow = [&](float first) {
    return Unwrap(session.Run({{past, trunk}, {added, Rows(1, first)}}, {present}))[0];
  };
  Tensor left = grow(100);
  const Tensor right = grow(200);
  EXPECT_EQ(BufferOf(left), BufferOf(trunk));
  EXPECT_NE(BufferOf(right), BufferOf(trunk));
  EXPECT_EQ(left.data<float>().back(), 230);
  EXPECT_EQ(right.data<float>().back(), 430);
  left.mutable_data<float>()[1] = -1;
  EXPECT_EQ(trunk.data<float>()[1], 1);
  EXPECT_EQ(trunk.data<float>().back(), 40);
}

TEST_F(GrowingTest, AReshapedCacheAndACallerThatSaysNoGetCopies) {
  const Tensor cache = Step(Rows(40, 0), Rows(2, 0))[0];
  EXPECT_EQ(BufferOf(Step(cache, Rows(1, 0), {.grows_in_place = false})[0]), nullptr);
  const Value flat = graph.Placeholder("flat", kF32, {"length", 8});
  const Tensor longer = Unwrap(
      session.Run({{flat, cache.Reshaped({84, 8})}}, {Concat({flat, Counting({1, 8})}, 0)}))[0];
  EXPECT_TRUE(std::ranges::equal(longer.data<float>().first(cache.size()), cache.data<float>()));
}

TEST_F(GrowingTest, AFeedThatIsAlsoReadOrAFetchThatIsRepeatedIsStillRight) {
  const std::vector<Feed> feeds = {{past, Rows(40, 0)}, {added, Rows(2, 0)}};
  for (const std::vector<Endpoint>& fetches :
       std::vector<std::vector<Endpoint>>{{present, Sum(past)},
                                          {present, present},
                                          {present, past},
                                          {present, Concat({past, added}, 1)}}) {
    const Fetched expected = Unwrap(reference.Run(feeds, fetches));
    const Fetched found = Unwrap(session.Run(feeds, fetches));
    for (size_t i = 0; i < found.size(); ++i) EXPECT_TRUE(Matches(found[i], expected[i]));
  }
}

}  // namespace
}  // namespace sluice
