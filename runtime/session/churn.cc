#include "runtime/session/churn.h"

#include <algorithm>
#include <set>

#include <ranges>
#include "absl/strings/str_join.h"
#include "compiler/check/missing_feeds.h"

namespace sluice {
namespace {

// Building a model in a few stages, or serving a few batch sizes, stays well below these.
constexpr int64_t kGrowthsThatWorry = 10;
constexpr size_t kGrowthsKept = 64;
constexpr size_t kPlansThatWorry = 16;
constexpr size_t kMaxRequests = 64;
constexpr size_t kExamplesShown = 3;

bool HaveSameSite(const Node& a, const Node& b) {
  const auto x = a.site.text();
  const auto y = b.site.text();
  return x && y &&
         std::ranges::equal(x->frames, y->frames, [](const SourceFrame& p, const SourceFrame& q) {
           return p.line == q.line && p.column == q.column && p.file == q.file;
         });
}

}  // namespace

std::optional<Diagnostic> GrowthWatch::Observe(const NodeStore& store) {
  if (store.size() == size_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  const bool is_first_run = size_ == 0;
  const std::vector<const Node*> added = store.nodes(size_);
  size_ += std::ssize(added);
  if (is_first_run || added.empty()) return std::nullopt;
  const Node& last = *added.back();
  recent_.push_back({&last, std::ssize(added)});
  if (recent_.size() > kGrowthsKept) recent_.pop_front();
  // Finding a line takes the program's line tables, which most programs should never have to read.
  if (std::ssize(recent_) < kGrowthsThatWorry) return std::nullopt;
  for (const auto& [culprit, warning] : culprits_) {
    if (HaveSameSite(*culprit, last)) return warning;
  }

  int64_t times = 0;
  int64_t nodes = 0;
  for (const Growth& growth : recent_) {
    if (!HaveSameSite(*growth.last, last)) continue;
    ++times;
    nodes += growth.count;
  }
  if (times < kGrowthsThatWorry) return std::nullopt;
  Diagnostic warning = Blame(
      last,
      {.code = "growing-graph",
       .message = absl::StrFormat("the graph keeps growing between runs: by %s, in %d steps",
                                  CountOf(nodes, "node"), times),
       .notes = {"nodes are never freed, and a run that needs a new one is compiled again"},
       .help = "build the nodes once, before the loop; feed what changes, or use `Session::Set`"});
  warning.subjects[0].label = "each step ends here";
  return culprits_.emplace_back(&last, std::move(warning)).second;
}

std::optional<Diagnostic> RecompilationWatch::Observe(const Request& request,
                                                      const std::map<size_t, Tensor>& assumed,
                                                      const Node* pinned_by) {
  Endpoints endpoints;
  Feeds feeds;
  for (const auto& [value, type, tensor, is_passed, symbols] : request.feeds) {
    if (tensor == nullptr) return std::nullopt;  // `Prepare` compiles because it is told to.
    const auto known = assumed.find(feeds.size());
    feeds.push_back(known != assumed.end() ? ToString(known->second)
                                           : ToString(TensorType{type.dtype, type.dims}));
    endpoints.push_back(KeyOf(value));
  }
  endpoints.emplace_back(nullptr, 0);
  for (const Value fetch : request.fetches) endpoints.push_back(KeyOf(fetch));
  for (const Node* target : request.targets) endpoints.emplace_back(target, -1);

  const std::scoped_lock lock(mutex_);
  if (plans_.size() >= kMaxRequests && !plans_.contains(endpoints)) plans_.clear();
  std::deque<Feeds>& plans = plans_[endpoints];
  plans.push_back(feeds);
  if (plans.size() > kPlansThatWorry) plans.pop_front();
  if (plans.size() < kPlansThatWorry) return std::nullopt;

  Diagnostic warning = {.code = "recompiling",
                        .help = "pad feeds to a few sizes, or sort the examples into buckets"};
  for (size_t i = 0; i < feeds.size(); ++i) {
    std::set<std::string> forms;
    std::vector<std::string> latest;
    for (const Feeds& plan : plans | std::views::reverse) {
      if (forms.insert(plan[i]).second && latest.size() < kExamplesShown)
        latest.insert(latest.begin(), plan[i]);
    }
    if (forms.size() < kExamplesShown) continue;
    const Value feed = request.feeds[i].value;
    Subject& subject =
        warning.subjects.emplace_back(SubjectOf(*feed.node(), DescribeFeed(feed.type())));
    subject.label = "lately " + absl::StrJoin(latest, ", then ");
    if (assumed.contains(i)) subject.help = "its value decides a shape, so each needs a plan";
  }
  if (warning.subjects.empty()) return std::nullopt;
  if (pinned_by != nullptr)
    warning.related.push_back(SubjectOf(*pinned_by, "this op is compiled for one size at a time"));
  warning.message = absl::StrFormat("one run has been compiled %d times, as `%s` keeps changing",
                                    kPlansThatWorry, warning.subjects[0].node);
  return warning;
}

}  // namespace sluice
