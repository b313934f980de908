// The graphs and programs of the other tests here must reach every primitive.

#include <gmock/gmock.h>

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "frontend/op_def.h"
#include "tests/compiler/random/random_graph.h"
#include "tests/compiler/random/random_program.h"
#include "tests/compiler/random/seeds.h"

namespace sluice::testing {
namespace {

std::set<std::string> Primitives() {
  std::set<std::string> names;
  for (const OpDef* op : RegisteredOps()) {
    if (absl::ascii_islower(op->name[0]) && !absl::StrContains(op->name, '.'))
      names.insert(op->name);
  }
  // These become no code. `all_reduce` needs several processes, and is tested in tests/train;
  // `custom_call` is tested in tests/runtime; `size` needs open sizes, which open_sizes_test.cc
  // has.
  for (const char* name : {"argument", "placeholder", "variable", "reroute", "interleaved",
                           "all_reduce", "custom_call", "size"})
    names.erase(name);
  return names;
}

TEST(RandomCoverage, EveryPrimitiveHasATypeRuleAndAKind) {
  for (const OpDef* op : RegisteredOps()) {
    if (!op->evaluate) continue;
    EXPECT_TRUE(op->infer) << op->name;
    EXPECT_NE(op->traits.kind, Kind::kNone) << op->name;
  }
}

TEST(RandomCoverage, EveryPrimitiveIsDrawnAndOutlastsFolding) {
  std::set<std::string> undrawn = Primitives();
  const auto note = [&](const Graph& graph, const std::vector<Feed>& feeds,
                        const std::vector<Endpoint>& fetches,
                        const std::vector<Endpoint>& targets) {
    std::vector<FeedShape> shapes;
    for (const Feed& feed : feeds) shapes.push_back({feed.endpoint});
    const absl::StatusOr<std::string> text =
        Session(graph).Emit("simplified", shapes, fetches, targets);
    ASSERT_TRUE(text.ok()) << text.status().message();
    std::erase_if(undrawn, [&](const std::string& name) {
      return absl::StrContains(*text, "sluice." + name + " ") ||
             absl::StrContains(*text, "sluice." + name + "(") ||
             absl::StrContains(*text, "sluice.math \"" + name + "\"");
    });
  };
  for (uint64_t seed = 0; seed < kProgramsInATest; ++seed) {
    const RandomProgram program = MakeRandomProgram(seed);
    note(program.graph, program.feeds, program.fetches, program.targets);
  }
  for (uint64_t seed = 0; seed < kGraphsInATest && !undrawn.empty(); ++seed) {
    const RandomGraph random = MakeRandomGraph(seed);
    std::vector<Endpoint> fetches;
    for (const Sample& sample : random.fetches) fetches.emplace_back(sample.value);
    note(random.graph, random.feeds, fetches, {});
  }
  EXPECT_THAT(undrawn, ::testing::IsEmpty()) << "add a step to steps.cc or random_program.cc";
}

}  // namespace
}  // namespace sluice::testing
