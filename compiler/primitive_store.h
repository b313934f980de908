#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "frontend/node_store.h"
#include "ops/reference.h"

namespace sluice {

// A store in which composites expand as they are applied, and errors throw.
class PrimitiveStore : public NodeStore {
 public:
  // `input` is asked for the value of a placeholder or an argument that decides a shape.
  explicit PrimitiveStore(std::function<Tensor(const Node&)> input)
      : evaluator_(std::move(input)) {}

  std::vector<Value> Apply(Call call) override;
  Tensor Known(Value value) override;

  // Whether it is computed from constants and shapes alone.
  bool IsStatic(Value value) const { return static_nodes_.contains(value.node()); }
  void ForgetKnownValues();

 private:
  std::optional<ReferenceEvaluator> evaluator_;
  absl::flat_hash_set<const Node*> static_nodes_;
};

}  // namespace sluice
