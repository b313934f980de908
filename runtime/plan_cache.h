#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "compiler/specialization.h"
#include "core/program.h"
#include "runtime/variable_store.h"

namespace sluice {

namespace data {
struct HostPlan;
}

// All that is needed to run one request again.
struct Plan {
  Program program;                          // With the reference engine, it has no steps,
  std::optional<Specialization> reference;  // and this is run instead.
  std::map<size_t, Tensor> assumed_feeds;
  std::vector<VariableState*> variables;  // One for each of the program's.
  // Those of them that say whether another variable has a value, each with that other.
  std::vector<std::pair<VariableState*, const VariableState*>> tests;
  void UpdateTests() const;

  // The program's derived values, and the versions of the variables that they were made from.
  struct Derived {
    std::mutex mutex;
    std::vector<std::shared_ptr<void>> buffers;
    std::vector<uint64_t> versions;
    bool is_made = false;
  };
  mutable Derived derived;

  // What it takes to trace a NaN, if the session checks for them.
  struct Watched {
    Specialization graph;
    std::vector<Value> fetches;
  };
  std::optional<Watched> watched;

  // If shapes depend on data, the program is only a list of variables, and each run specialises
  // anew.
  struct Eager {
    explicit Eager(Error why) : why(std::move(why)) {}

    Error why;
    // Those of the last run, which keep its packed weights for the next.
    std::mutex mutex;
    std::vector<Program> pieces;
  };
  std::unique_ptr<Eager> eager;

  // If it has iterators or queues and is not eager, the program has no steps: what they leave to
  // compute has plans of its own. That of a callable keeps its request, with no tensors.
  std::shared_ptr<const data::HostPlan> host;
  Request request;
};

// The plans that were used last.
class PlanCache {
 public:
  // Null if there is none.
  std::shared_ptr<const Plan> Find(const Request& request);
  void Add(const Request& request, std::shared_ptr<const Plan> plan);

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::shared_ptr<const Plan> plan;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The latest first; few enough to search in turn.
};

}  // namespace sluice
