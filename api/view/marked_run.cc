// Marks a run in an outline, by the same walk that decides which feeds a session requires.

#include "api/view/outline.h"
#include "compiler/pruning.h"
#include "frontend/basic_ops.h"
#include "frontend/name_lookup.h"

namespace sluice::view {
namespace {

Value Find(const Graph& graph, const Endpoint& endpoint, std::string_view verb) {
  if (const std::optional<std::string>& name = endpoint.name()) {
    return verb == "run" ? Value(&FindNode(graph.store(), *name, verb), 0)
                         : FindValue(graph.store(), *name, verb);
  }
  const Node* node = endpoint.value().node();
  if (node == nullptr) Fail("empty-value", "cannot %s a `Value` that belongs to no graph", verb);
  if (node->store == &graph.store()) return endpoint.value();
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
  for (const Node* node : needed.nodes()) {
    entry(node).is_needed = true;
    if (node->op != &PlaceholderOp() || node->defect) continue;
    std::vector<int>& path = outline.paths.emplace_back();
    for (const Node* link = node; link != nullptr; link = needed.UserOf(*link)) {
      entry(link).is_on_path = true;
      path.push_back(static_cast<int>(link->id));
    }
  }
}

}  // namespace sluice::view
