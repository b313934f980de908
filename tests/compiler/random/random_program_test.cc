// Random programs, compiled against the reference evaluator.

#include "tests/compiler/random/random_program.h"

#include <gtest/gtest.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "tests/compiler/random/seeds.h"
#include "tests/compiler/random/shrinking.h"
#include "tests/support/device.h"

namespace sluice::testing {
namespace {

struct Outcome {
  std::vector<Tensor> tensors;  // The fetches of two runs, and then the variables.
  std::multiset<std::string> lines;
  absl::Status status;
};

Outcome OutcomeOf(const RandomProgram& program, Engine engine) {
  Outcome outcome;
  SessionOptions options = {.threads = 2, .engine = engine, .device = DeviceUnderTest(engine)};
  options.print = [&](std::string_view line) { outcome.lines.emplace(line); };
  const Session session(program.graph, options);
  for (int run = 0; run < 2; ++run) {
    const absl::StatusOr<Fetched> fetched =
        session.Run(program.feeds, program.fetches, program.targets);
    outcome.status.Update(fetched.status());
    if (fetched.ok())
      outcome.tensors.insert(outcome.tensors.end(), fetched->begin(), fetched->end());
  }
  for (const Variable& variable : program.variables)
    outcome.tensors.push_back(session.Get(variable).value());
  return outcome;
}

// Empty if there is none.
std::string FaultOf(const RandomProgram& program) {
  const Outcome expected = OutcomeOf(program, Engine::kReference);
  const Outcome actual = OutcomeOf(program, Engine::kCompiled);
  // A stated limit, which about one program in a thousand meets. Both engines must refuse it.
  if (absl::StrContains(expected.status.message(), "loop cannot be differentiated again"))
    return actual.status.message() == expected.status.message() ? "" : "it is not refused alike";
  if (!expected.status.ok()) return std::string(expected.status.message());
  if (!actual.status.ok()) return std::string(actual.status.message());
  const auto is_near = [](double a, double b) {
    return std::abs(a - b) <= 1e-9 * (1 + std::abs(b));
  };
  for (size_t i = 0; i < actual.tensors.size(); ++i) {
    const Tensor& tensor = actual.tensors[i];
    if (!std::ranges::equal(tensor.data<double>(), expected.tensors[i].data<double>(), is_near))
      return absl::StrCat("tensor ", i, " is ", ToString(tensor), ", not ",
                          ToString(expected.tensors[i]));
  }
  return actual.lines == expected.lines ? "" : "it prints other lines";
}

std::string Listing(const RandomProgram& program) {
  RandomGraph whole = {program.graph, program.feeds};
  for (const auto* endpoints : {&program.fetches, &program.targets}) {
    for (const Endpoint& endpoint : *endpoints) whole.fetches.push_back({endpoint.value()});
  }
  return ListNeededNodes(whole);
}

TEST(RandomPrograms, MatchTheReference) {
  for (const uint64_t seed : Seeds(0, kProgramsInATest)) {
    if (FaultOf(MakeRandomProgram(seed)).empty()) continue;
    const RandomProgram small =
        ShrunkProgram(seed, [](const RandomProgram& each) { return !FaultOf(each).empty(); });
    ADD_FAILURE() << "seed " << seed << ": " << FaultOf(small) << "\n" << Listing(small);
  }
}

// A stand-in for a fault: whatever writes a variable in a region goes wrong.
TEST(RandomPrograms, AFailureShrinksToTheStepsThatMakeIt) {
  const auto fails = [](const RandomProgram& each) {
    return absl::StrContains(Listing(each), "\n  assign");
  };
  int shrunk = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    if (!fails(MakeRandomProgram(seed))) continue;
    const RandomProgram small = ShrunkProgram(seed, fails);
    EXPECT_TRUE(fails(small));
    EXPECT_LE(small.steps.size(), 3);  // The write, and at most two regions around it.
    ++shrunk;
  }
  EXPECT_GT(shrunk, 0);
}

}  // namespace
}  // namespace sluice::testing
