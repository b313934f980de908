// The primitives with regions, and those that only differentiation needs.

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/sizes/names.h"
#include "frontend/node_store.h"

namespace sluice::primitive {

// A new region whose results are what `build` gives.
Region& BuildRegion(NodeStore& store, const std::function<std::vector<Value>()>& build);

// The results of one of the regions, which agree in type; see `ChosenBranch`.
std::vector<Value> Branch(Value selector, const std::vector<Region*>& regions);

// Builds a `loop`. Until `Finish`, new nodes go into its body. The body runs if `enter` is true,
// and again while its condition is. The first carried value counts the iterations.
class LoopBuilder {
 public:
  explicit LoopBuilder(Value enter);

  // An i64 scalar, from zero.
  Value iteration() const { return body_.arguments[0]; }
  // Adds a carried value, which stays as it is unless it is given a successor.
  Value Carry(Value initial);
  Value CarryZeros(DType dtype, const Sizes& dims);
  void SetSuccessor(Value carried, Value next);

  void Finish(Value again);
  // What a carried value is after the loop.
  Value ResultOf(Value carried) const;

 private:
  NodeStore& store_;
  Value enter_;
  Region& body_;
  std::vector<Value> initial_;
  std::optional<ContextChange> inside_;
};

// Along the first axis, at a scalar position that is not checked.
Value ElementAt(Value sequence, Value position);
Value WithElement(Value sequence, Value position, Value element);

// What a value in the body of a finished loop was in one of its iterations. The loop keeps it on a
// tape. Its inputs are the value, that loop's iteration, and `iteration`.
Value Recall(Value value, Value iteration);
const OpDef& RecallOp();

// `value`, but its gradient goes to `targets` instead: as it is, or as the results of `backward`,
// which takes it as an argument.
Value Reroute(Value value, const std::vector<Value>& targets, Region* backward = nullptr);

}  // namespace sluice::primitive
