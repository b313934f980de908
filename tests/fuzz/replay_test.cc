// The fuzz targets, without libFuzzer.

#include <gtest/gtest.h>

#include <set>

#include "absl/strings/match.h"
#include "core/diagnostics/diagnostic.h"
#include "tests/fuzz/targets.h"
#include "tests/fuzz/wire_mutator.h"

namespace sluice::fuzz {
namespace {

using ReplayTest = testing::TestWithParam<Target>;

// A seed that is refused would teach the fuzzer nothing. The made-up feeds may not suit its ops.
TEST_P(ReplayTest, SeedsAreRead) {
  const ScratchFolder folder;
  const Inputs seeds = GetParam().seeds();
  size_t sound = 0;
  for (const std::string& seed : seeds) {
    const absl::Status status = GetParam().Try(seed, folder);
    sound += status.ok() ? 1 : 0;
    for (const Diagnostic& problem : Diagnostics(status))
      EXPECT_FALSE(problem.subjects.empty()) << status.message();
  }
  EXPECT_GT(sound * 10, seeds.size() * 9) << sound << " of " << seeds.size();
}

INSTANTIATE_TEST_SUITE_P(, ReplayTest, testing::ValuesIn(AllTargets()),
                         [](const auto& info) { return info.param.name; });

TEST(WireMutatorTest, MostMutantsAreNewAndGetPastTheParser) {
  const Target target = AllTargets().front();
  const Inputs seeds = target.seeds();
  WireMutator mutator(seeds, [](std::string& bytes) { bytes += 'x'; });
  const ScratchFolder folder;
  std::set<std::string> parsed;
  for (uint32_t i = 0; i < 200; ++i) {
    const std::string mutant = mutator.Mutate(seeds[i], i);
    if (mutant != seeds[i] &&
        !absl::StartsWith(target.Try(mutant, folder).message(), "error[invalid-file]"))
      parsed.insert(mutant);
  }
  EXPECT_GT(parsed.size(), 120);
}

}  // namespace
}  // namespace sluice::fuzz
