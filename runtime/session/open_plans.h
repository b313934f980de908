#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/session/callable.h"
#include "runtime/session/plan.h"

namespace sluice {

// The plan of a callable for one set of shapes. Throws if those of the results depend on data.
std::shared_ptr<const Plan> PreparePlan(SessionState& session, const Request& request);

// The programs that a callable with open sizes has needed so far. Its methods throw.
class OpenPlans {
 public:
  // The request's feeds have -1 for each open size. It compiles for usual sizes, if those will do.
  OpenPlans(SessionState& session, Request request);

  const Request& request() const { return request_; }
  // Has `use` run a plan for the inputs' sizes. To bind a known program to them allocates nothing.
  void WithPlanFor(absl::Span<const InputBuffer> inputs, absl::FunctionRef<void(const Plan&)> use);

 private:
  // Gives their sizes, one input after another.
  void CheckInputs(absl::Span<const InputBuffer> inputs, std::vector<int64_t>& sizes) const;
  std::shared_ptr<const Plan> Add(std::span<const int64_t> sizes);

  SessionState& session_;
  Request request_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Plan>> plans_;  // The latest last.
  std::vector<std::unique_ptr<Plan>> idle_;         // To be bound again, in the same memory.
  size_t bindings_ = 0;
};

}  // namespace sluice
