// The reference evaluator: primitives, one at a time, on host tensors.

#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <span>
#include "frontend/dependencies.h"

namespace sluice {

Tensor EvaluatePrimitive(const Node& node, std::span<const Tensor> inputs);

// Evaluates values of a specialised graph, and remembers the results.
class ReferenceEvaluator {
 public:
  // `input` gives the value of a placeholder, or of an argument of a region that is being built.
  explicit ReferenceEvaluator(std::function<Tensor(const Node&)> input,
                              std::function<void(std::string_view)> print = nullptr)
      : input_(std::move(input)), print_(std::move(print)) {}

  // Runs the effects too, in order of definition. A failure names the node's origin.
  std::vector<Tensor> Evaluate(const std::vector<Value>& values,
                               const std::vector<const Node*>& effects = {});

  // The same without the results, so the values may lie in regions that never run.
  void Run(const std::vector<Value>& values, const std::vector<const Node*>& effects = {});
  // Inside a loop, that of the current iteration.
  Tensor Get(Value value) const { return results_.at(KeyOf(value)); }

  // From now on, `compute` is called in place of each primitive's own evaluation.
  using Compute = std::function<Tensor(const Node&, std::span<const Tensor> inputs)>;
  void Intercept(Compute compute) { compute_ = std::move(compute); }

  // Whether a value will not be computed again.
  bool IsKnown(Value value) const;
  void Remember(Value value, Tensor tensor) { Set(value, std::move(tensor)); }

 private:
  void RunRegion(const Region* region, const Dependencies& needed);
  void RunNode(const Node& node, const Dependencies& needed);
  void RunBranch(const Node& branch, const Dependencies& needed);
  void RunLoop(const Node& loop, const Dependencies& needed);
  void RunPrimitive(const Node& node);
  void Set(Value value, Tensor tensor) {
    results_.insert_or_assign(KeyOf(value), std::move(tensor));
  }

  std::function<Tensor(const Node&)> input_;
  std::function<void(std::string_view)> print_;
  Compute compute_ = EvaluatePrimitive;
  std::unordered_map<ValueKey, Tensor> results_;
  // By the loop's body and the value that is recalled: an entry for each iteration.
  std::map<const Region*, std::map<ValueKey, std::vector<Tensor>>> tapes_;
};

}  // namespace sluice
