#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "compiler/check/request.h"
#include "core/concurrency/fair_mutex.h"
#include "runtime/data/function_graph.h"
#include "runtime/data/parts.h"

namespace sluice {
class SessionState;
class VariableState;
}  // namespace sluice

namespace sluice::data {

// Runs a dataset's function on the calling thread, in a session of its own, which keeps a plan for
// each shape of element.
class CompiledFunction {
 public:
  // It reads the variables of `session`, which outlives it.
  CompiledFunction(const Region& function, SessionState& session);
  ~CompiledFunction();
  CompiledFunction(const CompiledFunction&) = delete;
  CompiledFunction& operator=(const CompiledFunction&) = delete;

  // The values from outside that each call must be given.
  std::vector<Value> captures() const;
  // Those that are part of it.
  std::vector<Tensor> constants() const;

  // Its random numbers depend on `key` alone.
  std::vector<Tensor> Call(const Parts& element, const std::vector<Tensor>& captured, uint64_t key);

 private:
  struct Mirror {
    Value variable;
    VariableState* original;  // Null for the count of a random op's runs.
    VariableState* copy;
    uint64_t version = 0;
  };

  SessionState& outer_;
  FunctionGraph function_;
  std::unique_ptr<SessionState> session_;
  FairMutex mutex_;
  std::vector<Mirror> variables_;
  Request request_;
};

}  // namespace sluice::data
