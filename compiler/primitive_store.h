#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "frontend/hash_tables.h"
#include "frontend/node_store.h"

namespace sluice {

// A store in which composites expand as they are applied, and errors throw.
class PrimitiveStore : public NodeStore {
 public:
  // `know` finds the elements of a value that decides a shape.
  explicit PrimitiveStore(std::function<Tensor(Value)> know) : know_(std::move(know)) {}

  std::vector<Value> Apply(Call call) override;
  Tensor Known(Value value) override;

  // Whether it is computed from constants and shapes alone.
  bool IsStatic(Value value) const { return static_nodes_.contains(value.node()); }
  // The effects at the top level that have been added since the last call.
  std::vector<const Node*> TakeEffects() { return std::exchange(effects_, {}); }
  // Lets go of all that only expansion needs.
  void Seal();

 private:
  std::function<Tensor(Value)> know_;
  std::vector<const Node*> effects_;
  HashSet<const Node*> static_nodes_;
};

}  // namespace sluice
