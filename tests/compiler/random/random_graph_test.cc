// Generated code against the reference evaluator.

#include "tests/compiler/random/random_graph.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "tests/compiler/random/seeds.h"
#include "tests/compiler/random/shrinking.h"
#include "tests/support/device.h"

namespace sluice::testing {
namespace {

template <typename Body>
void ForEachGraph(uint64_t first_seed, uint64_t count, const Body& body) {
  for (const uint64_t seed : Seeds(first_seed, count)) {
    const RandomGraph random = MakeRandomGraph(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + random.listing);
    std::vector<Endpoint> fetches;
    for (const Sample& sample : random.fetches) fetches.emplace_back(sample.value);
    body(random, fetches);
  }
}

Fetched RunAndCompare(const RandomGraph& random, const std::vector<Endpoint>& fetches,
                      const SessionOptions& options) {
  const absl::StatusOr<Fetched> results = Session(random.graph, options).Run(random.feeds, fetches);
  if (!FaultIn(random, results).empty()) {
    ADD_FAILURE() << "on " << options.threads << " threads, "
                  << ShrunkFault(random,
                                 [&](const RandomGraph& part) { return FaultOn(part, options); });
  }
  return results.value_or(Fetched());
}

TEST(RandomGraphs, MatchTheReferenceWithTheSameBitsOnOneThreadAndSeveral) {
  ForEachGraph(0, kGraphsInATest,
               [](const RandomGraph& random, const std::vector<Endpoint>& fetches) {
                 const Fetched alone =
                     RunAndCompare(random, fetches, {.threads = 1, .device = DeviceUnderTest()});
                 const Fetched shared =
                     RunAndCompare(random, fetches, {.threads = 3, .device = DeviceUnderTest()});
                 EXPECT_TRUE(std::ranges::equal(alone, shared, &Tensor::IdenticalTo));
               });
}

// A stand-in for a fault: whatever needs both a matrix product and a maximum goes wrong.
TEST(RandomGraphs, AFailureShrinksToTheNodesThatMakeIt) {
  const auto fault = [](const RandomGraph& random) -> std::string {
    const std::string listing = ListNeededNodes(random);
    return absl::StrContains(listing, "= MatMul(") && absl::StrContains(listing, "= max(") ? "wrong"
                                                                                           : "";
  };
  RandomGraph random;
  const auto keep = [&](Value value) {
    random.steps.push_back({value, Session(random.graph, {.engine = Engine::kReference})
                                       .Run(random.feeds, {value})
                                       ->front()});
    return value;
  };
  const Value x = random.graph.Placeholder("x", kF32, {2, 2});
  random.feeds = {{x, Tensor::Of<float>({2, 2}, {1, 2, 3, 4})}};
  const Value y = keep(Abs(keep(-x)));
  keep(Square(keep(Floor(keep(Maximum(keep(MatMul(y, y)), y))))));
  random.fetches = {random.steps[0], random.steps.back()};
  EXPECT_EQ(ShrunkFault(random, fault),
            "wrong\nabs_1: f32[2, 2], fed\n"
            "mat_mul_1: f32[2, 2] = MatMul(abs_1, abs_1)\n"
            "max_1: f32[2, 2] = max(mat_mul_1, abs_1)\n");
}

struct VectorUnit {
  const char* name;
  const char* cpu;
  uint64_t first_seed;
};

class OnVectorUnit : public ::testing::TestWithParam<VectorUnit> {};

// Where this machine cannot run the code, it is taken as far as assembly.
TEST_P(OnVectorUnit, GraphsCompileAndMatchTheReference) {
  const SessionOptions options = {.threads = 2, .cpu = GetParam().cpu};
  const bool can_run = Session(Graph(), options).Run({}, {}).ok();
  ForEachGraph(GetParam().first_seed, 120,
               [&](const RandomGraph& random, const std::vector<Endpoint>& fetches) {
                 if (can_run) {
                   RunAndCompare(random, fetches, options);
                   return;
                 }
                 std::vector<FeedShape> shapes;
                 for (const Feed& feed : random.feeds) shapes.push_back({feed.endpoint});
                 const absl::StatusOr<std::string> assembly =
                     Session(random.graph, options).Emit("asm", shapes, fetches);
                 ASSERT_TRUE(assembly.ok()) << assembly.status().message();
                 EXPECT_THAT(*assembly, ::testing::HasSubstr("step:"));
               });
}

INSTANTIATE_TEST_SUITE_P(RandomGraphs, OnVectorUnit,
                         ::testing::Values(VectorUnit{"Sse2", "x86-64", 1000},
                                           VectorUnit{"Avx2", "x86-64-v3", 2000},
                                           VectorUnit{"Avx512", "x86-64-v4", 3000},
                                           VectorUnit{"Neon", "cortex-a72", 4000}),
                         [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace sluice::testing
