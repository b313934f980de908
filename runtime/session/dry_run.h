// All that can be known of some runs without data, and without generating code.
//
//   std::vector<Diagnostic> found = Diagnose(graph, {{.assumed = {{images}}, .fetches = {loss}}});

#pragma once

#include <vector>

#include "runtime/session/session.h"

namespace sluice {

struct PlannedRun {
  std::vector<Feed> feeds;
  std::vector<FeedShape> assumed;  // More feeds. Here their sizes may be left out, or be -1.
  std::vector<Endpoint> fetches;
  std::vector<Endpoint> targets;
};

// The errors and warnings that a new session would give, if it made these runs in order.
//
// Sizes that nothing settles share one symbol. If no value up to 4,096 is found to fit it, that is
// the warning `likely-shape-mismatch`, as they might fit with values that differ.
std::vector<Diagnostic> Diagnose(const Graph& graph, const std::vector<PlannedRun>& runs,
                                 WarningOptions warnings = {});

}  // namespace sluice
