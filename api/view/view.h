// Pictures of a graph.
//
//   absl::StatusOr<std::string> page = ToHtml(graph, {.fetches = {loss}, .assumed_fed = {images}});
//   if (page.ok()) absl::Status written = WriteFile("graph.html", *page);

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/session/session.h"

namespace sluice {

struct ViewOptions {
  std::string title;

  // A run to mark: what it needs, and the path from each feed that it lacks.
  std::vector<Endpoint> fetches;
  std::vector<Endpoint> targets;
  std::vector<Feed> feeds;            // A scalar bool among them may rule out a branch.
  std::vector<Endpoint> assumed_fed;  // Feeds whose values are not at hand.

  // Puts the text of each node's line in the page, comments included, beside its file and number.
  bool source_lines = false;
};

// One web page that needs no network, with scopes that fold, search, and where each node was
// defined. A graph with errors can be drawn; only an endpoint that is not in it fails.
absl::StatusOr<std::string> ToHtml(const Graph& graph, const ViewOptions& options = {});

// Text for Graphviz, with a cluster for each scope and region.
absl::StatusOr<std::string> ToDot(const Graph& graph, const ViewOptions& options = {});

}  // namespace sluice
