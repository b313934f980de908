#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sluice/sluice.h"

namespace sluice::testing {

// A value of a random graph, with what the reference evaluator makes of it.
struct Sample {
  Value value;
  Tensor expected;
  // How far rounding can take a correct result from `expected`; zero if it must be equal.
  double slack = 0;
};

struct RandomGraph {
  Graph graph;
  std::vector<Feed> feeds;
  std::vector<Sample> fetches;
  std::string listing;        // One line for each step, for reports.
  std::vector<Sample> steps;  // In order of definition.
};

// The same seed gives the same graph: a dozen ops on odd sizes, with every element type,
// broadcasting, and now and then an empty tensor, a NaN, or enough elements for the thread pool.
RandomGraph MakeRandomGraph(uint64_t seed);

// Empty if `actual` is a correct result for the sample.
std::string Disagreement(const Sample& sample, const Tensor& actual);

}  // namespace sluice::testing
