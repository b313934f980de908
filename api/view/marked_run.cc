// Marks a run in an outline, by the same walk that decides which feeds a session requires.

#include <ranges>

#include "api/view/outline.h"
#include "compiler/check/pruning.h"

#include "frontend/name_lookup.h"
#include "frontend/node_store.h"

namespace sluice::view {
namespace {

Value Find(const Graph& graph, const Endpoint& endpoint, std::string_view verb) {
  if (const std::optional<std::string>& name = endpoint.name()) {
    return verb == "run" ? Value(&FindNode(NodeStore::Of(graph), *name, verb), 0)
                         : FindValue(NodeStore::Of(graph), *name, verb);
  }
  const Node* node = endpoint.value().node();
  if (node == nullptr) throw Error(DescribeEmpty(endpoint.value(), verb));
  if (node->store == &NodeStore::Of(graph)) return endpoint.value();
  const std::string message =
      absl::StrFormat("cannot %s `%s`: it is not in the graph that is drawn", verb, node->name);
  throw Error(Blame(*node, {.code = "foreign-value", .message = message}));
}

Request RequestOf(const Graph& graph, const ViewOptions& options) {
  Request request;
  for (const Feed& feed : options.feeds)
    request.feeds.push_back({.value = Find(graph, feed.endpoint, "feed"), .tensor = &feed.tensor});
  for (const Endpoint& feed : options.assumed_fed)
    request.feeds.push_back({.value = Find(graph, feed, "feed")});
  for (const Endpoint& fetch : options.fetches)
    request.fetches.push_back(Find(graph, fetch, "fetch"));
  for (const Endpoint& target : options.targets)
    request.targets.push_back(Find(graph, target, "run").node());
  return request;
}

// As a new session would report them, so with those that initial values need.
std::vector<Subject> MissingFeedsOf(const Graph& graph, const ViewOptions& options) {
  std::vector<Feed> feeds = options.feeds;
  // It need not fit, and being no bool, it rules out no branch.
  for (const Endpoint& feed : options.assumed_fed) feeds.push_back({feed, 0});
  const Session session(graph, {.threads = 1});
  std::vector<Subject> missing;
  for (const Diagnostic& found :
       Diagnostics(session.Check(feeds, options.fetches, options.targets))) {
    if (found.code == "missing-feed")
      std::ranges::copy(found.subjects, std::back_inserter(missing));
  }
  return missing;
}

}  // namespace

void MarkRun(const Graph& graph, const ViewOptions& options, Outline& outline) {
  const Request request = RequestOf(graph, options);
  // A name may belong to a node that another thread has added since the outline was begun.
  const auto entry = [&](const Node* node) -> Entry& {
    if (node->id >= std::ssize(outline.entries))
      Fail("invalid-argument", "`%s` was added while the graph was being drawn", node->name);
    return outline.entries[node->id];
  };
  for (const Request::Feed& feed : request.feeds) entry(feed.value.node()).is_fed = true;
  for (const Value fetch : request.fetches) entry(fetch.node()).is_wanted = true;
  for (const Node* target : request.targets) entry(target).is_wanted = true;
  outline.has_run = !request.fetches.empty() || !request.targets.empty();

  const NeededNodes needed(request);
  for (const Node* node : needed.nodes()) entry(node).is_needed = true;
  for (Subject& missing : MissingFeedsOf(graph, options)) {
    // The diagnostic also names feeds that may have been mixed up, and traces only so many paths.
    if (entry(&FindNode(NodeStore::Of(graph), missing.node, "draw")).is_fed) continue;
    if (missing.needed_by.empty()) missing.needed_by = {missing.node};
    std::vector<int>& path = outline.paths.emplace_back();
    for (const std::string& name : missing.needed_by | std::views::reverse) {
      Entry& link = entry(&FindNode(NodeStore::Of(graph), name, "draw"));
      link.is_on_path = link.is_needed = true;
      path.push_back(static_cast<int>(link.node->id));
    }
  }
}

}  // namespace sluice::view
