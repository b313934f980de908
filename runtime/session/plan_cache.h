#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "runtime/session/plan.h"

namespace sluice {

// The plans that were used last, within a budget of bytes.
class PlanCache {
 public:
  using Key = absl::InlinedVector<int64_t, 32>;  // Most runs allocate none.

  // The same for requests that one plan may turn out to serve.
  static Key FamilyOf(const Request& request);

  // Null if none serves the request.
  std::shared_ptr<const Plan> Find(const Request& request);
  void Add(const Request& request, std::shared_ptr<const Plan> plan);

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const Plan> plan;  // If its sizes are open, as it was bound last.
    int64_t bytes;                     // With the weights that it shares.
  };
  using Entries = std::list<Entry>;

  // Adds a plan's memory to the total, or with -1 takes it off. Returns all that the plan uses.
  int64_t Count(const Plan& plan, int sign);
  void Evict();

  std::mutex mutex_;
  Entries entries_;  // The latest first.
  std::multimap<Key, Entries::iterator> by_key_;
  std::map<const void*, int> users_;  // Of each weight, so that it counts once.
  int64_t bytes_ = 0;
};

}  // namespace sluice
