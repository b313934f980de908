#pragma once

#include <cstdint>
#include <string>

#include "frontend/graph.h"

namespace sluice {

// Numbers of elements.
struct ParameterCounts {
  int64_t trainable = 0;
  int64_t other_variables = 0;  // Such as moving averages and what optimisers remember.
  int64_t constants = 0;        // The weights of a frozen model.
};

ParameterCounts CountParameters(const Graph& graph);

// A table to print: each outermost layer with the type of its result and the count of its trainable
// parameters, then any that are in no layer, and the totals.
std::string ModelSummary(const Graph& graph);

}  // namespace sluice
