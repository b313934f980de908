#pragma once

#include "compiler/check/request.h"
#include "runtime/session/session.h"

namespace sluice {

// What a caller names for a run.
struct Endpoints {
  absl::Span<const Feed> feeds;
  absl::Span<const FeedShape> later_feeds;
  absl::Span<const Endpoint> fetches;
  absl::Span<const Endpoint> targets;
  bool allows_open_sizes = false;  // Of the later feeds, which then have -1 there.
};

// Finds them. If any is wrong, throws with that and all else that the feed check finds.
Request Resolve(const Graph& graph, const Endpoints& endpoints);

}  // namespace sluice
