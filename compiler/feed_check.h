#pragma once

#include <vector>

#include "compiler/missing_feeds.h"
#include "compiler/pruning.h"
#include "compiler/request.h"

namespace sluice {

// Everything that stands in the way of a request and can be told without specialising it: feeds
// that do not fit, feeds that are missing, and needed nodes that are in error or not supported.
std::vector<Diagnostic> CheckRequest(const Request& request, const NeededNodes& needed,
                                     const LacksValue& lacks_value = nullptr);

}  // namespace sluice
