// Generated code against the reference evaluator.

#include "tests/compiler/random/random_graph.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/compiler/random/seeds.h"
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
  EXPECT_TRUE(results.ok()) << results.status().message();
  for (size_t i = 0; results.ok() && i < fetches.size(); ++i) {
    EXPECT_EQ(Disagreement(random.fetches[i], (*results)[i]), "") << options.threads << " threads";
  }
  return results.value_or(Fetched());
}

TEST(RandomGraphs, MatchTheReferenceWithTheSameBitsOnOneThreadAndSeveral) {
  ForEachGraph(0, 600, [](const RandomGraph& random, const std::vector<Endpoint>& fetches) {
    const Fetched alone =
        RunAndCompare(random, fetches, {.threads = 1, .device = DeviceUnderTest()});
    const Fetched shared =
        RunAndCompare(random, fetches, {.threads = 3, .device = DeviceUnderTest()});
    EXPECT_TRUE(std::ranges::equal(alone, shared, &Tensor::IdenticalTo));
  });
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
