// The feed check of a run that has iterators.

#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/check/pruning.h"
#include "compiler/check/request.h"

namespace sluice::data {

using FeedCheck = absl::FunctionRef<std::vector<Diagnostic>(const Request&, const NeededNodes&)>;

// Applies `check` so that the feeds which are bound to a dataset count for it, and for it alone.
std::vector<Diagnostic> CheckWithBoundFeeds(const Request& request, const NeededNodes& needed,
                                            FeedCheck check);

// What stands in the way of the iterators that the run takes from before anything initialises them.
std::vector<Diagnostic> CheckIterators(const NeededNodes& needed,
                                       absl::FunctionRef<bool(const Node&)> is_initialized,
                                       FeedCheck check);

Diagnostic UninitializedIterator(const Node& iterator);

// The initialiser that runs by itself on first use, or null.
const Node* AutomaticInitializerOf(const Node& iterator);

// Adds those of one `WithFeeds` node's feeds that are not there yet.
void AddBoundFeeds(const Node& binding, std::vector<Request::Feed>& feeds);

}  // namespace sluice::data
