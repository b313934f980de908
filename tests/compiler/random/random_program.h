// Random nests of branches, loops, writes and gradients. They are after faults of order and
// aliasing, so values have one shape and often feed one another.

#pragma once

#include <functional>
#include <set>
#include <vector>

#include "sluice/sluice.h"

namespace sluice::testing {

struct RandomProgram {
  Graph graph;
  std::vector<Feed> feeds;
  std::vector<Endpoint> fetches;
  std::vector<Endpoint> targets;
  std::vector<Variable> variables;
  std::vector<uint64_t> steps;  // A number for each, at any depth, by which it can be left out.
};

RandomProgram MakeRandomProgram(uint64_t seed, const std::set<uint64_t>& left_out = {});

// Leaves out steps until no other can go without curing the program.
RandomProgram ShrunkProgram(uint64_t seed, const std::function<bool(const RandomProgram&)>& fails);

}  // namespace sluice::testing
