#include "compiler/check/missing_feeds.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "frontend/basic_ops.h"

namespace sluice {
namespace {

constexpr size_t kMaxRootsNamed = 3;
constexpr size_t kMaxChainsTraced = 100;  // Each may be as long as the graph.

struct Need {
  std::vector<std::string> chain;
  const Node* variable = nullptr;  // The one whose initial value it is for, if that is why.
};

// Walks a request, then the initial values of its variables, then theirs.
class Survey {
 public:
  Survey(const Request& request, const NeededNodes& needed, const LacksValue& lacks_value)
      : request_(request), lacks_value_(lacks_value) {
    for (const Value fetch : request.fetches) used_.insert(fetch.node());
    used_.insert(request.targets.begin(), request.targets.end());
    Walk(needed, [&](const Node& node) { return Need{needed.ChainTo(node)}; });
  }

  // By id.
  const std::map<int64_t, std::pair<const Node*, Need>>& missing() const { return missing_; }
  bool IsUsed(const Request::Feed& feed) const { return used_.contains(feed.value.node()); }

 private:
  void Walk(const NeededNodes& needed, const std::function<Need(const Node&)>& why) {
    Request initializers = {.feeds = request_.feeds};
    std::unordered_map<const Node*, const Node*> variable_of;
    for (const Node* node : needed.nodes()) {
      NoteUses(*node);
      if (node->defect) continue;
      if (node->op == &PlaceholderOp() && !missing_.contains(node->id))
        missing_[node->id] = {node, missing_.size() < kMaxChainsTraced ? why(*node) : Need()};
      if (node->op->role == Role::kVariable && !node->inputs.empty() && lacks_value_ &&
          lacks_value_(*node) && initialized_.insert(node).second) {
        initializers.fetches.push_back(node->inputs[0]);
        variable_of.try_emplace(node->inputs[0].node(), node);
      }
    }
    if (initializers.fetches.empty()) return;
    const NeededNodes behind(initializers);
    Walk(behind, [&](const Node& node) {
      const Node* root = &node;
      while (behind.UserOf(*root) != nullptr) root = behind.UserOf(*root);
      Need need = {why(*variable_of.at(root)).chain, variable_of.at(root)};
      std::ranges::move(behind.ChainTo(node), std::back_inserter(need.chain));
      return need;
    });
  }

  void NoteUses(const Node& node) {
    for (const Value input : node.inputs) used_.insert(input.node());
    used_.insert(node.control_inputs.begin(), node.control_inputs.end());
    for (const Region* region : node.regions) {
      for (const Value result : region->results) used_.insert(result.node());
      used_.insert(region->condition.node());
    }
  }

  const Request& request_;
  const LacksValue& lacks_value_;
  std::map<int64_t, std::pair<const Node*, Need>> missing_;
  std::unordered_set<const Node*> used_;
  std::unordered_set<const Node*> initialized_;
};

// "fetching `loss` and running `train`".
std::string Purpose(const Request& request) {
  const auto list = [](std::vector<std::string> names) {
    const size_t rest = names.size() - std::min(names.size(), kMaxRootsNamed);
    names.resize(names.size() - rest);
    return "`" + absl::StrJoin(names, "`, `") + "`" +
           (rest > 0 ? absl::StrFormat(" and %d more", rest) : "");
  };
  std::vector<std::string> fetches;
  std::vector<std::string> targets;
  for (const Value fetch : request.fetches) fetches.push_back(fetch.name());
  for (const Node* target : request.targets) targets.push_back(target->name);
  std::vector<std::string> parts;
  if (!fetches.empty()) parts.push_back("fetching " + list(fetches));
  if (!targets.empty()) parts.push_back("running " + list(targets));
  return absl::StrJoin(parts, " and ");
}

Subject Describe(const Node& placeholder, const Need& need) {
  Subject subject = SubjectOf(placeholder, DescribeFeed(placeholder.types[0]));
  subject.needed_by = need.chain;
  subject.help = placeholder.attributes.Get(kHelpAttr);
  if (placeholder.attributes.Has(kAddedByAttr))
    subject.label = "added by " + placeholder.attributes.Get(kAddedByAttr);
  if (need.variable != nullptr) {
    subject.help = absl::StrFormat(
        "this run is the first to use `%s`, whose initial value comes from it; feed it this once, "
        "or `Set` the variable",
        need.variable->name);
  }
  return subject;
}

// "block_2/x_1" gives "x": what is left of a name that was asked for twice.
std::string_view Stem(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  const size_t last = name.find_last_not_of("0123456789");
  return last != std::string_view::npos && last + 1 < name.size() && name[last] == '_'
             ? name.substr(0, last)
             : name;
}

// An unused feed is often the one that was meant for a missing placeholder.
std::optional<Subject> AsMixUp(const Request::Feed& feed, const std::vector<const Node*>& missing) {
  const auto has_its_name = [&](const Node* node) {
    return Stem(node->name) == Stem(feed.value.node()->name);
  };
  const auto takes_it = [&](const Node* node) {
    return node->types[0].dtype == feed.type.dtype && node->types[0].shape.Admits(feed.type.dims);
  };
  const auto is_twin = [&](const Node* node) { return has_its_name(node) && takes_it(node); };
  auto meant = std::ranges::find_if(missing, is_twin);
  if (meant == missing.end()) meant = std::ranges::find_if(missing, has_its_name);
  if (meant == missing.end()) meant = std::ranges::find_if(missing, takes_it);
  if (meant == missing.end()) return std::nullopt;

  Subject subject =
      SubjectOf(*feed.value.node(), DescribeFeed(feed.value.type()) + ", fed but not needed");
  subject.node = feed.value.name();
  subject.label = absl::StrFormat("it has the %s of `%s`", has_its_name(*meant) ? "name" : "shape",
                                  (*meant)->name);
  subject.help = absl::StrCat("did you mean to feed `", (*meant)->name, "`?");
  if (has_its_name(*meant))
    subject.help += " Each `Placeholder` call makes a new one, even with a name that is taken";
  return subject;
}

}  // namespace

std::string DescribeFeed(const TensorType& type) {
  return type.shape.rank() == 0 ? ToString(type.dtype) + ", scalar" : ToString(type);
}

std::vector<Value> MissingFeeds(const Request& request, const NeededNodes& needed,
                                const LacksValue& lacks_value) {
  const Survey survey(request, needed, lacks_value);
  std::vector<Value> missing;
  for (const auto& [id, entry] : survey.missing()) missing.emplace_back(entry.first, 0);
  return missing;
}

std::optional<Diagnostic> ReportMissingFeeds(const Request& request, const NeededNodes& needed,
                                             const LacksValue& lacks_value) {
  const Survey survey(request, needed, lacks_value);
  const int64_t count = std::ssize(survey.missing());
  if (count == 0) return std::nullopt;
  Diagnostic diagnostic = {
      .code = "missing-feed",
      .message = absl::StrFormat("%s needs %s that %s not fed", Purpose(request),
                                 CountOf(count, "placeholder"), count == 1 ? "was" : "were")};
  std::vector<const Node*> missing;
  for (const auto& [id, entry] : survey.missing()) {
    missing.push_back(entry.first);
    diagnostic.subjects.push_back(Describe(*entry.first, entry.second));
  }
  std::vector<std::string> unused;
  for (const Request::Feed& feed : request.feeds) {
    if (survey.IsUsed(feed)) continue;
    if (std::optional<Subject> mix_up = AsMixUp(feed, missing)) {
      diagnostic.related.push_back(*std::move(mix_up));
    } else {
      unused.push_back(feed.value.name());
    }
  }
  if (!unused.empty()) {
    diagnostic.notes.push_back(absl::StrFormat("`%s` %s fed, but not needed",
                                               absl::StrJoin(unused, "`, `"),
                                               unused.size() == 1 ? "was" : "were"));
  }
  return diagnostic;
}

}  // namespace sluice
