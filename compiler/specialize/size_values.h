#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "compiler/specialize/size_numbers.h"
#include "ops/reference.h"

namespace sluice {

// Finds the elements of values that decide shapes. Imported graphs compute those from other shapes,
// with ops on small tensors, and this follows open sizes through such ops symbolically.
class SizeValues {
 public:
  explicit SizeValues(ReferenceEvaluator& evaluator) : evaluator_(evaluator) {}

  // Call it for each new primitive.
  void Note(const Node& node);

  // Whether it is computed from an open size.
  bool IsFromSizes(Value value) const { return from_sizes_.contains(value.node()); }

  // Of integers or bools.
  Sizes ElementsOf(Value value, int depth = 0);
  // It pins only the sizes that these elements depend on.
  Tensor TensorOf(Value value, int depth = 0);

 private:
  SizeNumbers NumbersIn(Value value, int depth);
  // Nothing for an op or a type that is not followed.
  std::optional<SizeNumbers> Follow(const Node& node, int depth);
  std::optional<SizeNumbers> Move(const Node& node, int depth);
  std::optional<SizeNumbers> Compute(const Node& node, int depth);
  Tensor Evaluate(Value value, int depth);

  ReferenceEvaluator& evaluator_;
  std::unordered_set<const Node*> from_sizes_;
  std::unordered_map<const Node*, std::optional<SizeNumbers>> followed_;
};

}  // namespace sluice
