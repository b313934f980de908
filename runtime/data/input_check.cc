#include "runtime/data/input_check.h"

#include <ranges>
#include <unordered_set>
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ops/data/data_ops.h"
#include "runtime/data/host_plan.h"

namespace sluice::data {
namespace {

constexpr std::string_view kMissingFeed = "missing-feed";

bool IsPoisoned(const Node& node) {
  return node.defect || node.types.empty() || node.types[0].dtype == DType::kUnknown;
}

// Adds the feeds that are bound anywhere in an initialiser's dataset, and says whether there are
// any.
bool AddAllBoundFeeds(const Node& initializer, std::vector<Request::Feed>& feeds) {
  const Dependencies datasets({}, {&initializer}, {.is_given = [&](Value value) {
                                return value.node() != &initializer && !IsDataset(*value.node());
                              }});
  bool has_any = false;
  for (const Node* node : std::views::reverse(datasets.nodes())) {
    if (OpOf(*node) != Op::kWithFeeds || IsPoisoned(*node)) continue;
    AddBoundFeeds(*node, feeds);
    has_any = true;
  }
  return has_any;
}

void AddNew(std::vector<Diagnostic> found, std::vector<Diagnostic>& all) {
  for (Diagnostic& diagnostic : found) {
    if (std::ranges::count(all, diagnostic.message, &Diagnostic::message) == 0)
      all.push_back(std::move(diagnostic));
  }
}

// Nothing if the iterator can initialise itself.
std::vector<Diagnostic> CheckIterator(const Node& iterator, const Node& user,
                                      const NeededNodes& needed, FeedCheck check) {
  const std::vector<const Node*> initializers = InitializersOf(iterator);
  std::vector<Diagnostic> errors;
  if (!initializers.empty()) {
    const Request request = {.targets = {initializers.front()}};
    errors = CheckWithBoundFeeds(request, NeededNodes(request), check);
  }
  const auto missing = std::ranges::find(errors, kMissingFeed, &Diagnostic::code);
  const bool is_automatic = AutomaticInitializerOf(iterator) != nullptr;
  if (is_automatic && missing == errors.end()) return errors;

  Diagnostic uninitialized = UninitializedIterator(iterator);
  uninitialized.subjects[0].needed_by = needed.ChainTo(user);
  uninitialized.subjects[0].needed_by.push_back(iterator.name);
  if (missing != errors.end()) {
    std::vector<std::string> names;
    for (Subject& placeholder : missing->subjects) {
      names.push_back(placeholder.node);
      placeholder.summary += ", which its dataset needs";
      uninitialized.subjects.push_back(std::move(placeholder));
    }
    absl::StrAppend(&uninitialized.help, ", with `", absl::StrJoin(names, "`, `"), "` fed",
                    is_automatic ? "; or bind the feeds with `Dataset::WithFeeds`" : "");
    errors.erase(missing);
  }
  errors.insert(errors.begin(), std::move(uninitialized));
  return errors;
}

}  // namespace

std::vector<Diagnostic> CheckWithBoundFeeds(const Request& request, const NeededNodes& needed,
                                            FeedCheck check) {
  Request rest = request;
  std::vector<Request> apart;
  for (const Node* node : needed.nodes()) {
    const std::optional<Op> op = OpOf(*node);
    if ((op != Op::kInitialize && op != Op::kIterator) || node->types.size() != 1) continue;
    Request own = {.feeds = request.feeds, .targets = {node}};
    if (!IsPoisoned(*node) && !AddAllBoundFeeds(*node, own.feeds)) continue;
    rest.feeds.push_back(TokenFeed({node, 0}));
    apart.push_back(std::move(own));
  }
  if (apart.empty()) return check(request, needed);

  std::vector<Diagnostic> errors = check(rest, NeededNodes(rest));
  for (const Request& own : apart) {
    std::vector<Diagnostic> found = check(own, NeededNodes(own));
    // Which feeds a dataset lacks cannot be told while it is in error.
    if (IsPoisoned(*own.targets[0]))
      std::erase_if(found, [](const Diagnostic& each) { return each.code == kMissingFeed; });
    AddNew(std::move(found), errors);
  }
  return errors;
}

std::vector<Diagnostic> CheckIterators(const NeededNodes& needed,
                                       absl::FunctionRef<bool(const Node&)> is_initialized,
                                       FeedCheck check) {
  std::vector<Diagnostic> errors;
  std::unordered_set<const Node*> settled;
  for (const Node* node : needed.nodes()) {
    const std::optional<Op> op = OpOf(*node);
    if ((op != Op::kInitialize && op != Op::kNext) || !IsHostOp(*node, needed) ||
        node->inputs.empty())
      continue;
    const Node& iterator = *node->inputs[0].node();
    if (!settled.insert(&iterator).second || op == Op::kInitialize) continue;
    if (!IsPoisoned(iterator) && !is_initialized(iterator))
      AddNew(CheckIterator(iterator, *node, needed, check), errors);
  }
  return errors;
}

Diagnostic UninitializedIterator(const Node& iterator) {
  std::vector<std::string> names;
  for (const Node* initializer : InitializersOf(iterator)) names.push_back(initializer->name);
  std::string help = "first run `" + absl::StrJoin(names, "` or `") + "` (";
  help += AutomaticInitializerOf(iterator) != nullptr ? "its `initializer()`)" : "`--init`)";
  return {.code = "uninitialized-iterator",
          .message = "the iterator `" + iterator.name + "` is needed, but is not initialised",
          .subjects = {SubjectOf(iterator, "the iterator")},
          .help = names.empty() ? "the graph has no initialiser for it: feed its outputs" : help};
}

const Node* AutomaticInitializerOf(const Node& iterator) {
  const std::vector<const Node*> initializers = InitializersOf(iterator);
  return !initializers.empty() && initializers[0]->attributes.Get(kAutomaticAttr) ? initializers[0]
                                                                                  : nullptr;
}

void AddBoundFeeds(const Node& binding, std::vector<Request::Feed>& feeds) {
  for (size_t i = 1; i < binding.inputs.size(); ++i) {
    const auto& tensor = binding.attributes.Get(kFeedAttr, i - 1);
    if (!IsFed(binding.inputs[i], feeds))
      feeds.push_back({binding.inputs[i], {tensor.dtype(), tensor.dims()}, &tensor});
  }
}

}  // namespace sluice::data
