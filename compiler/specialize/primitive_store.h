#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "compiler/specialize/size_values.h"
#include "frontend/node_store.h"

namespace sluice {

// A store in which composites expand as they are applied, and errors throw.
class PrimitiveStore : public NodeStore {
 public:
  // `know` finds the elements of a value that decides a shape, and so does `open`, if there is one,
  // for a graph whose sizes are symbolic. Only an eager run has `run`, which holds its data.
  PrimitiveStore(std::function<Tensor(Value)> know, SizeValues* open, ReferenceEvaluator* run)
      : know_(std::move(know)), open_(open), run_(run) {}

  std::vector<Value> Apply(Call call) override;
  Tensor Known(Value value) override;
  Sizes KnownSymbolically(Value value) override;
  Tensor ToHost(Value value) override;
  Value FromHost(Tensor tensor) override;
  Selected Select(const SelectorCall& call) override;
  bool Speculates() override;

  // For a run in stages: what to do about a selector whose operands are data.
  void set_staging(std::function<Selected(const SelectorCall&)> stage) {
    stage_ = std::move(stage);
  }
  void set_speculates(bool speculates) { speculates_ = speculates; }
  bool could_speculate() const { return could_speculate_; }

  // Whether it is computed from constants and shapes alone.
  bool IsStatic(Value value) const { return static_nodes_.contains(value.node()); }
  // The effects at the top level that have been added since the last call.
  std::vector<const Node*> TakeEffects() { return std::exchange(effects_, {}); }
  // Lets go of all that only expansion needs.
  void Seal();

 private:
  // Whether the data of a run is at hand, and no region is being built.
  bool HasData() const { return run_ != nullptr && context().region == nullptr; }

  std::function<Tensor(Value)> know_;
  std::function<Selected(const SelectorCall&)> stage_;
  std::unordered_map<ValueKey, Size> counts_;  // The scalars that have become sizes.
  bool speculates_ = false;
  bool could_speculate_ = false;
  SizeValues* open_;
  ReferenceEvaluator* run_;
  std::vector<const Node*> effects_;
  std::unordered_set<const Node*> static_nodes_;
};

}  // namespace sluice
