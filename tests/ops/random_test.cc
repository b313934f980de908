#include "ops/primitives/threefry.h"
#include "tests/support/engine_test.h"

namespace sluice {
namespace {

constexpr int64_t kDraws = 40'000;

// The known answers that its authors publish for zeros and for ones.
TEST(Threefry, GivesTheKnownAnswers) {
  EXPECT_EQ(Threefry(0, 0), 0x99ba4efe6b200159U);
  EXPECT_EQ(Threefry(~uint64_t{0}, ~uint64_t{0}), 0xbb002be71cb996fcU);
}

TEST(Random, DependsOnTheSeedAndTheRunButNotOnThreadsOrEngine) {
  const auto draws = [](uint64_t seed, const SessionOptions& options) {
    Graph graph;
    graph.set_seed(seed);
    const Value x = RandomUniform({graph, kF32, {kDraws}});
    const Value y = RandomUniform(x);
    const Session session(graph, options);
    const Fetched first = Unwrap(session.Run({}, {x, y}));
    return Fetched{first[0], first[1], Unwrap(session.Run({}, {x}))[0]};
  };
  const Fetched expected = draws(1, {.engine = Engine::kReference});
  EXPECT_FALSE(expected[0].IdenticalTo(expected[1]) || expected[0].IdenticalTo(expected[2]));
  EXPECT_TRUE(std::ranges::equal(expected, draws(1, {.threads = 1}), &Tensor::IdenticalTo));
  EXPECT_TRUE(std::ranges::equal(expected, draws(1, {.threads = 3}), &Tensor::IdenticalTo));
  EXPECT_FALSE(expected[0].IdenticalTo(draws(2, {})[0]));
}

TEST(Random, DistributionsHaveTheirMomentsAndLimits) {
  Graph graph;
  const auto expect = [&](Value draws, double mean, double deviation, double low, double high) {
    const Value x = Cast(draws, kF64);
    const Fetched found =
        Unwrap(Session(graph).Run({}, {Mean(x), Sqrt(Variance(x)), Min(x), Max(x)}));
    const double tolerance = 5 * deviation / std::sqrt(kDraws);
    EXPECT_NEAR(found[0].item<double>(), mean, tolerance) << draws;
    EXPECT_NEAR(found[1].item<double>(), deviation, tolerance) << draws;
    EXPECT_GE(found[2].item<double>(), low) << draws;
    EXPECT_LE(found[3].item<double>(), high) << draws;
  };
  for (const DType dtype : {kF16, kF32, kF64}) {
    const Like like(graph, dtype, {kDraws});
    expect(RandomUniform(like), 0.5, std::sqrt(1.0 / 12), 0, std::nextafter(1, 0));
    expect(RandomNormal(like, 1, 2), 1, 2, -12, 14);
    expect(TruncatedNormal(like, 1, 2), 1, 2 * 0.8796257, -3, 5);
  }
  expect(RandomUniform({graph, kI8, {kDraws}}, -100, 101), 0, std::sqrt(((201.0 * 201) - 1) / 12),
         -100, 100);
  EXPECT_TRUE(FailsWith(Session(graph).Run({}, {RandomUniform({graph, kU8, {2}}, 0, 300)}),
                        "invalid-argument"));
}

TEST(Random, EachIterationDrawsAgainAndItsGradientSeesTheSameDraw) {
  Graph graph;
  const Value x = graph.Constant(Floats({1, 1, 1}));
  const Value y = Map(x, [](Value element) { return element * RandomUniform(element); });
  const Fetched found = Unwrap(Session(graph).Run({}, {y, Gradient(y, x)}));
  EXPECT_NE(found[0].data<float>()[0], found[0].data<float>()[1]);
  EXPECT_TRUE(found[0].IdenticalTo(found[1]));
}

}  // namespace
}  // namespace sluice
