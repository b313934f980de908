#include "runtime/session/plan_cache.h"

#include <algorithm>

#include "executor/tracing.h"

namespace sluice {
namespace {

// The budget is this much beyond some copies of the largest plan. A model's few usual programs may
// each pack its weights in another way, and must not evict one another.
constexpr int64_t kBudgetBytes = 64 << 20;
constexpr int64_t kCopiesOfLargest = 4;
// Rough sizes of what is not counted exactly.
constexpr int64_t kBytesPerPlan = 16 << 10;
constexpr int64_t kBytesPerLaunch = 512;
constexpr int64_t kBytesPerKernel = 8 << 10;
constexpr int64_t kBytesOfEagerPieces = 512 << 10;

// A traced run has a plan of its own, whose step reports each launch, with its work at those sizes.
PlanCache::Key KeyOf(const Request& request, bool with_sizes) {
  const bool is_traced = TracedRun::Current() != nullptr;
  PlanCache::Key key = {std::ssize(request.feeds),
                        std::ssize(request.fetches),
                        is_traced ? 1 : 0,
                        with_sizes ? 1 : 0,
                        request.cuts,
                        request.stage.value_or(-1)};
  for (const auto& [value, type, tensor, is_passed, symbols] : request.feeds) {
    key.insert(key.end(), {value.node()->id, value.index(), static_cast<int64_t>(type.dtype),
                           std::ssize(type.dims), is_passed ? 1 : 0});
    key.insert(key.end(), symbols.begin(), symbols.end());
    if (with_sizes || is_traced) key.insert(key.end(), type.dims.begin(), type.dims.end());
  }
  for (const Value fetch : request.fetches)
    key.insert(key.end(), {fetch.node()->id, fetch.index()});
  for (const Node* target : request.targets) key.push_back(target->id);
  return key;
}

bool MayBeOpen(const Request& request) {
  return std::ranges::any_of(request.feeds,
                             [](const Request::Feed& feed) { return feed.IsOpen(); });
}

bool AssumptionsHold(const Plan& plan, const Request& request) {
  return std::ranges::all_of(plan.compiled().assumed_feeds, [&](const auto& assumption) {
    const Tensor* fed = request.feeds[assumption.first].tensor;
    return fed != nullptr && fed->IdenticalTo(assumption.second);
  });
}

// `plan`, or its program bound anew. Null if that does not serve the request.
std::shared_ptr<const Plan> Serving(const std::shared_ptr<const Plan>& plan,
                                    const Request& request) {
  if (!AssumptionsHold(*plan, request) ||
      plan->compiled().grows_in_place == !request.grows_in_place)
    return nullptr;
  const auto agree = [](const BufferType& type, const Request::Feed& feed) {
    return type.dims == feed.type.dims;
  };
  return !plan->open || std::ranges::equal(plan->program.feeds, request.feeds, agree)
             ? plan
             : Bind(plan->open, request);
}

}  // namespace

PlanCache::Key PlanCache::FamilyOf(const Request& request) {
  return KeyOf(request, /*with_sizes=*/!MayBeOpen(request));
}

std::shared_ptr<const Plan> PlanCache::Find(const Request& request) {
  const bool may_be_open = MayBeOpen(request);
  for (const bool with_sizes : {false, true}) {
    if (!with_sizes && !may_be_open) continue;
    const Key key = KeyOf(request, with_sizes);
    const std::scoped_lock lock(mutex_);
    for (auto [each, end] = by_key_.equal_range(key); each != end; ++each) {
      if (std::shared_ptr<const Plan> plan = Serving(each->second->plan, request)) {
        entries_.splice(entries_.begin(), entries_, each->second);
        return entries_.front().plan = std::move(plan);
      }
    }
  }
  return nullptr;
}

void PlanCache::Add(const Request& request, std::shared_ptr<const Plan> plan) {
  const bool serves_many = MayBeOpen(request) && (plan->open || (plan->eager && plan->eager->cut));
  Entries added = {{KeyOf(request, /*with_sizes=*/!serves_many), std::move(plan)}};
  const std::scoped_lock lock(mutex_);
  by_key_.emplace(added.front().key, added.begin());
  entries_.splice(entries_.begin(), added);
  entries_.front().bytes = Count(entries_.front().plan->compiled(), 1);
  Evict();
}

int64_t PlanCache::Count(const Plan& plan, int sign) {
  int64_t own = kBytesPerPlan + (plan.eager ? kBytesOfEagerPieces : 0);
  int64_t weights = 0;
  const auto count_weight = [&](const void* address, int64_t bytes) {
    weights += bytes;
    int& users = users_[address];
    if (users == 0 || users + sign == 0) bytes_ += sign * bytes;
    users += sign;
    if (users == 0) users_.erase(address);
  };
  const Segment& segment = plan.program.run;
  own += (std::ssize(segment.launches) * kBytesPerLaunch) +
         (std::ssize(segment.kernels) * kBytesPerKernel);
  for (const Tensor& constant : segment.constants)
    count_weight(constant.bytes().data(), std::ssize(constant.bytes()));
  for (size_t i = 0; i < plan.program.precomputed.size(); ++i)
    count_weight(plan.precomputed.address(i), plan.program.precomputed[i].type.bytes());
  bytes_ += sign * own;
  return own + weights;
}

void PlanCache::Evict() {
  const int64_t largest = std::ranges::max_element(entries_, {}, &Entry::bytes)->bytes;
  while (entries_.size() > 1 && bytes_ > (kCopiesOfLargest * largest) + kBudgetBytes) {
    const auto oldest = std::prev(entries_.end());
    Count(oldest->plan->compiled(), -1);
    auto each = by_key_.lower_bound(oldest->key);
    while (each->second != oldest) ++each;
    by_key_.erase(each);
    entries_.erase(oldest);
  }
}

}  // namespace sluice
