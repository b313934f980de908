#include "compiler/check/feed_check.h"

#include <map>
#include <unordered_set>

#include "frontend/lenient_feeds.h"
#include "frontend/operand_origins.h"

namespace sluice {
namespace {

constexpr size_t kMaxNodesPerDefect = 3;

Subject SubjectOf(const Request::Feed& feed) {
  Subject subject = SubjectOf(*feed.value.node(), DescribeFeed(feed.value.type()));
  subject.node = feed.value.name();
  return subject;
}

std::string ShapeDifference(const Shape& wanted, const Dims& given) {
  if (wanted.rank() != std::ssize(given)) {
    return absl::StrFormat("it needs %s, not %d", CountOf(wanted.rank(), "dimension"),
                           given.size());
  }
  int axis = 0;
  while (!wanted[axis].is_known() || wanted[axis].size() == given[axis]) ++axis;
  return absl::StrFormat("axis %d must have size %d, not %d", axis, wanted[axis].size(),
                         given[axis]);
}

void CheckFeedTypes(const Request& request, std::vector<Diagnostic>& diagnostics) {
  std::unordered_set<ValueKey> seen;
  for (const Request::Feed& feed : request.feeds) {
    const TensorType& wanted = feed.value.type();
    const std::string fed = absl::StrFormat("`%s` was fed %s", feed.value.name(),
                                            ToString(TensorType{feed.type.dtype, feed.type.dims}));
    if (!seen.insert(KeyOf(feed.value)).second) {
      diagnostics.push_back({.code = "duplicate-feed",
                             .message = "`" + feed.value.name() + "` was fed twice",
                             .subjects = {SubjectOf(feed)}});
      continue;
    }
    if (wanted.dtype != DType::kUnknown && wanted.dtype != feed.type.dtype) {
      diagnostics.push_back({.code = "feed-type",
                             .message = fed + ", but its elements are " + ToString(wanted.dtype),
                             .subjects = {SubjectOf(feed)},
                             .help = "feeds are never converted silently: use `Tensor::Cast`, or "
                                     "`--cast` on the command line"});
    }
    if (!wanted.shape.Admits(feed.type.dims) && !IsScalarFedAsArray(feed.value, feed.type.dims)) {
      diagnostics.push_back(
          {.code = "feed-shape",
           .message = fed + ", but " + ShapeDifference(wanted.shape, feed.type.dims),
           .subjects = {SubjectOf(feed)}});
    }
  }
}

void CheckNamedDimensions(const Request& request, std::vector<Diagnostic>& diagnostics) {
  struct Use {
    const Request::Feed* feed;
    int64_t size;
  };
  std::map<std::string, std::vector<Use>> uses;
  for (const Request::Feed& feed : request.feeds) {
    const Shape& shape = feed.value.shape();
    if (!shape.Admits(feed.type.dims) || TakesLenientFeeds(feed.value)) continue;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (!shape[axis].name().empty())
        uses[shape[axis].name()].push_back({&feed, feed.type.dims[axis]});
    }
  }
  for (const auto& [name, list] : uses) {
    if (std::ranges::count(list, list[0].size, &Use::size) == std::ssize(list)) continue;
    Diagnostic diagnostic = {.code = "feed-dimension",
                             .message = "the feeds disagree on the size of `" + name + "`"};
    for (const Use& use : list) {
      Subject& subject = diagnostic.subjects.emplace_back(SubjectOf(*use.feed));
      absl::StrAppendFormat(&subject.summary, ", fed with %s = %d", name, use.size);
    }
    diagnostics.push_back(std::move(diagnostic));
  }
}

// Nodes with the same defect, such as all the uses of an unsupported op, share one diagnostic.
void CheckDefects(const NeededNodes& needed, std::vector<Diagnostic>& diagnostics) {
  std::vector<std::vector<const Node*>> groups;
  std::map<std::string_view, size_t> group_of_message;
  for (const Node* node : needed.nodes()) {
    if (!node->defect) continue;
    const auto [entry, is_new] = group_of_message.emplace(node->defect->message, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(node);
  }
  for (const std::vector<const Node*>& nodes : groups) {
    Diagnostic diagnostic = *nodes.front()->defect;
    for (size_t i = std::min(nodes.size(), kMaxNodesPerDefect); i-- > 0;) {
      // The operands of one of several would not say whose they are.
      diagnostic = nodes.size() == 1 ? BlameWithOperands(*nodes[i], std::move(diagnostic))
                                     : Blame(*nodes[i], std::move(diagnostic));
      diagnostic.subjects.front().needed_by = needed.ChainTo(*nodes[i]);
    }
    if (nodes.size() > kMaxNodesPerDefect) {
      absl::StrAppendFormat(&diagnostic.message, " (in %d nodes)", nodes.size());
    }
    diagnostics.push_back(std::move(diagnostic));
  }
}

}  // namespace

std::vector<Diagnostic> CheckFeeds(const Request& request) {
  std::vector<Diagnostic> diagnostics;
  CheckFeedTypes(request, diagnostics);
  CheckNamedDimensions(request, diagnostics);
  return diagnostics;
}

std::vector<Diagnostic> CheckRequest(const Request& request, const NeededNodes& needed,
                                     const LacksValue& lacks_value) {
  std::vector<Diagnostic> diagnostics;
  if (std::optional<Diagnostic> missing = ReportMissingFeeds(request, needed, lacks_value))
    diagnostics.push_back(*std::move(missing));
  std::ranges::move(CheckFeeds(request), std::back_inserter(diagnostics));
  CheckDefects(needed, diagnostics);
  return diagnostics;
}

}  // namespace sluice
