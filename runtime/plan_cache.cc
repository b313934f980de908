#include "runtime/plan_cache.h"

#include <algorithm>
#include "runtime/tracing.h"

namespace sluice {
namespace {

constexpr size_t kMaxPlans = 128;

// A traced run has a plan of its own, whose step reports each launch.
std::vector<int64_t> KeyOf(const Request& request) {
  std::vector<int64_t> key = {std::ssize(request.feeds), std::ssize(request.fetches),
                              TracedRun::Current() != nullptr ? 1 : 0};
  for (const auto& [value, type, tensor] : request.feeds) {
    key.insert(key.end(), {value.node()->id, value.index(), static_cast<int64_t>(type.dtype),
                           std::ssize(type.dims)});
    key.insert(key.end(), type.dims.begin(), type.dims.end());
  }
  for (const Value fetch : request.fetches)
    key.insert(key.end(), {fetch.node()->id, fetch.index()});
  for (const Node* target : request.targets) key.push_back(target->id);
  return key;
}

bool AssumptionsHold(const Plan& plan, const Request& request) {
  return std::ranges::all_of(plan.assumed_feeds, [&](const auto& assumption) {
    const Tensor* fed = request.feeds[assumption.first].tensor;
    return fed != nullptr && fed->IdenticalTo(assumption.second);
  });
}

}  // namespace

void Plan::UpdateTests() const {
  for (const auto& [test, tested] : tests) {
    if (tested->has_value() && !test->has_value()) test->Initialize(true);
  }
}

std::shared_ptr<const Plan> PlanCache::Find(const Request& request) {
  const std::vector<int64_t> key = KeyOf(request);
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.key == key && AssumptionsHold(*entry.plan, request);
  });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return found->plan;
}

void PlanCache::Add(const Request& request, std::shared_ptr<const Plan> plan) {
  const std::scoped_lock lock(mutex_);
  entries_.push_front({KeyOf(request), std::move(plan)});
  if (entries_.size() > kMaxPlans) entries_.pop_back();
}

}  // namespace sluice
