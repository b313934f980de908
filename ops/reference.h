// The reference evaluator: primitives, one at a time, on host tensors.

#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "frontend/node.h"

namespace sluice {

// Evaluates nodes of a specialised graph on demand, and remembers the results.
class ReferenceEvaluator {
 public:
  // `feed` gives the value of a placeholder.
  explicit ReferenceEvaluator(std::function<Tensor(const Node&)> feed) : feed_(std::move(feed)) {}

  // The node's only output, after all that it depends on. A failure names the node's origin.
  const Tensor& Evaluate(const Node& node);

 private:
  Tensor EvaluateFromInputs(const Node& node) const;

  std::function<Tensor(const Node&)> feed_;
  std::unordered_map<const Node*, Tensor> results_;
};

}  // namespace sluice
