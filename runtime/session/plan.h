#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "compiler/specialize/cuts.h"
#include "compiler/specialize/specialization.h"
#include "executor/program.h"
#include "runtime/session/precomputed_values.h"
#include "runtime/session/variable_store.h"

namespace sluice {

namespace data {
struct HostPlan;
}

// All that is needed to run one request again.
struct Plan {
  Program program;                          // With the reference engine, it has no code,
  std::optional<Specialization> reference;  // and this is run instead.
  std::map<size_t, Tensor> assumed_feeds;
  std::optional<bool> grows_in_place;  // The request's, if that made a difference.
  const Node* pinned_by = nullptr;  // The first whose expansion needed the value of an open size.
  std::vector<VariableState*> variables;  // One for each of the program's.
  // Those of them that say whether another variable has a value, each with that other.
  std::vector<std::pair<VariableState*, const VariableState*>> tests;
  void UpdateTests() const;

  mutable PrecomputedValues::Share precomputed;

  // If the session checks for NaNs, the request to trace one through. It has no tensors.
  std::optional<Request> watched;

  // If shapes depend on data, the program is only a list of variables, and each run is cut into
  // segments, or else specialises anew.
  struct Eager {
    explicit Eager(Error why) : why(std::move(why)) {}

    Error why;
    std::optional<Cut> cut;
    FairMutex drawing;                       // Held by a run in segments that has random ops.
    std::atomic<bool> cut_fails = false;     // Where the whole succeeds.
    std::atomic<bool> unrolls_loop = false;  // As the cut's loop has proved unfit for the host.
    std::atomic<bool> tries_stages = false;  // Until what would run eagerly proves unfit for them.
    // Those of the last run, which keep its packed weights for the next.
    std::mutex mutex;
    std::vector<Program> pieces;
  };
  std::unique_ptr<Eager> eager;

  // If it has iterators or queues and is not eager, the program has no code: what they leave to
  // compute has plans of its own. That of a callable keeps its request, with no tensors.
  std::shared_ptr<const data::HostPlan> host;
  Request request;

  // A program with open sizes serves many shapes. A plan for one of them has only the types of the
  // feeds and fetches, the table of sizes, and the plan with that program.
  std::shared_ptr<const Plan> open;
  std::vector<int64_t> sizes;
  const Plan& compiled() const { return open ? *open : *this; }
};

// A plan with open sizes, bound to those of a request's feeds. Null if it does not serve them.
std::shared_ptr<const Plan> Bind(const std::shared_ptr<const Plan>& open, const Request& request);

// The same, into a plan whose `sizes` start with the feeds'. One that has been bound before has the
// memory for it.
bool Rebind(const std::shared_ptr<const Plan>& open, Plan& bound);

// A tensor with the elements of a program's buffer. Strings are in none, so they come out empty.
Tensor CopyOfBuffer(const BufferType& type, const void* data);

}  // namespace sluice
