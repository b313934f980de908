#pragma once

#include <vector>

#include "compiler/check/missing_feeds.h"
#include "compiler/check/pruning.h"
#include "compiler/check/request.h"

namespace sluice {

// Those of the feeds that do not fit their declarations, or one another.
std::vector<Diagnostic> CheckFeeds(const Request& request);

// Everything that stands in the way of a request and can be told without specialising it: feeds
// that do not fit, feeds that are missing, and needed nodes that are in error or not supported.
std::vector<Diagnostic> CheckRequest(const Request& request, const NeededNodes& needed,
                                     const LacksValue& lacks_value = nullptr);

}  // namespace sluice
