#pragma once

#include <memory>
#include <vector>

#include "compiler/check/request.h"
#include "runtime/data/function_graph.h"
#include "runtime/data/parts.h"

namespace sluice::data {

// A dataset's function, ready to be called on any thread.
class CompiledFunction {
 public:
  explicit CompiledFunction(const Region& function) : function_(function) {}
  virtual ~CompiledFunction() = default;

  const FunctionGraph& function() const { return function_; }

  // Its random numbers depend on `key` alone.
  virtual std::vector<Tensor> Call(const Parts& element, const std::vector<Tensor>& captured,
                                   uint64_t key) = 0;

 private:
  FunctionGraph function_;
};

// What a pipeline asks of its session, which outlives it.
struct SessionServices {
  // The memory of the first so many feeds is the caller's, and may be written again.
  std::function<std::vector<Tensor>(const Request&, size_t callers_feeds)> compute;
  std::function<Tensor(Value variable)> read;
  std::function<std::unique_ptr<CompiledFunction>(const Region& function)> compile;
};

}  // namespace sluice::data
