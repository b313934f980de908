#include "runtime/session/resolver.h"

#include "compiler/check/feed_check.h"
#include "frontend/name_lookup.h"
#include "frontend/node_store.h"
#include "runtime/data/input_check.h"

namespace sluice {
namespace {

// Builds a request from endpoints, going on past those that are wrong.
class Resolver {
 public:
  explicit Resolver(const NodeStore& store) : store_(store) {}

  void AddFeed(const Feed& feed) {
    // The error for another graph's value shows its namesake, which need not be called missing too.
    const Node* given = feed.endpoint.value().node();
    const Node* own =
        given != nullptr && given->store != &store_ ? store_.Find(given->name) : nullptr;
    if (own != nullptr && own->types.size() == 1 && own->types == given->types)
      request_.feeds.push_back({{own, 0}, {feed.tensor.dtype(), feed.tensor.dims()}, &feed.tensor});
    Attempt([&] {
      request_.feeds.push_back(
          {Find(feed.endpoint, "feed"), {feed.tensor.dtype(), feed.tensor.dims()}, &feed.tensor});
    });
  }

  void AddFeed(const FeedShape& feed, bool allows_open_sizes) {
    Attempt([&] {
      const Value value = Find(feed.endpoint, "feed");
      if (value.dtype() == DType::kUnknown ||
          (!feed.dims &&
           !(allows_open_sizes ? value.shape().has_rank() : value.shape().is_static()))) {
        incomplete_ = true;
        throw Error(Diagnostic{
            .code = "feed-shape",
            .message = absl::StrFormat("the %s of the feed `%s` is not known",
                                       value.dtype() == DType::kUnknown ? "element type" : "shape",
                                       value.name()),
            .subjects = {SubjectOf(*value.node(), ToString(value.type()))},
            .help = value.dtype() == DType::kUnknown
                        ? ""
                        : "give its sizes in the `FeedShape`, or `--shape` on the command line"});
      }
      Dims dims = feed.dims.value_or(Dims(value.shape().dims().size(), -1));
      Dims least = dims;
      for (int axis = 0; axis < std::ssize(dims); ++axis) {
        if (dims[axis] != -1 || (feed.dims && !allows_open_sizes)) continue;
        dims[axis] = value.shape()[axis].size();
        least[axis] = std::abs(dims[axis]);
      }
      RequirePossible(value, least);
      request_.feeds.push_back({value, {value.dtype(), dims}});
      incomplete_ |= least != dims;
    });
  }

  Request Finish(absl::Span<const Endpoint> fetches, absl::Span<const Endpoint> targets) {
    for (const Endpoint& fetch : fetches) {
      Attempt([&] {
        request_.fetches.push_back(Find(fetch, "fetch"));
        if (fetch.is_kept_on_device()) request_.kept_on_device.push_back(request_.fetches.back());
        if (fetch.destination() != nullptr)
          request_.destinations.emplace_back(request_.fetches.back(), fetch.destination());
      });
    }
    for (const Endpoint& target : targets) {
      Attempt([&] {
        const std::optional<std::string>& name = target.name();
        const Node* node = name ? &FindNode(store_, *name, "run") : Find(target, "run").node();
        RequireOutsideRegions(*node, "run");
        request_.targets.push_back(node);
      });
    }
    if (errors_.empty()) return std::move(request_);
    if (incomplete_) throw Error(errors_);
    const auto check = [](const Request& part, const NeededNodes& needed) {
      return CheckRequest(part, needed);
    };
    std::ranges::move(data::CheckWithBoundFeeds(request_, NeededNodes(request_), check),
                      std::back_inserter(errors_));
    throw Error(errors_);
  }

 private:
  template <typename Body>
  void Attempt(const Body& body) {
    try {
      body();
    } catch (const Error& error) {
      errors_.push_back(error.diagnostics().front());
    }
  }

  void RequirePossible(Value value, const Dims& dims) {
    try {
      ElementCount(dims);
    } catch (const Error& error) {
      incomplete_ = true;
      throw Error(Blame(*value.node(), error.diagnostics().front()));
    }
  }

  Value Find(const Endpoint& endpoint, std::string_view verb) const {
    const Value value = FindAnywhere(endpoint, verb);
    RequireOutsideRegions(*value.node(), verb);
    return value;
  }

  static void RequireOutsideRegions(const Node& node, std::string_view verb) {
    if (node.region == nullptr) return;
    throw Error(
        Blame(node, {.code = "escaped-value",
                     .message = absl::StrFormat("cannot %s `%s`: it is inside a branch or a loop",
                                                verb, node.name),
                     .help = "return it from the lambda, and use the result"}));
  }

  Value FindAnywhere(const Endpoint& endpoint, std::string_view verb) const {
    if (const std::optional<std::string>& name = endpoint.name())
      return FindValue(store_, *name, verb);
    const Node* node = endpoint.value().node();
    if (node == nullptr) throw Error(DescribeEmpty(endpoint.value(), verb));
    if (node->store != &store_) {
      const std::string message = absl::StrFormat(
          "cannot %s `%s`: it belongs to another graph than the session's", verb, node->name);
      Diagnostic diagnostic = Blame(*node, {.code = "foreign-value", .message = message});
      if (const Node* own = store_.Find(node->name))
        diagnostic.related.push_back(
            SubjectOf(*own, "the one of that name in the session's graph"));
      throw Error(diagnostic);
    }
    return endpoint.value();
  }

  const NodeStore& store_;
  Request request_;
  std::vector<Diagnostic> errors_;
  bool incomplete_ = false;  // A feed that was given is left out, and must not be called missing.
};

}  // namespace

Request Resolve(const Graph& graph, const Endpoints& endpoints) {
  Resolver resolver(NodeStore::Of(graph));
  for (const Feed& feed : endpoints.feeds) resolver.AddFeed(feed);
  for (const FeedShape& feed : endpoints.later_feeds)
    resolver.AddFeed(feed, endpoints.allows_open_sizes);
  return resolver.Finish(endpoints.fetches, endpoints.targets);
}

}  // namespace sluice
