#pragma once

#include <functional>
#include <unordered_map>

#include "frontend/node_store.h"

namespace sluice::autodiff {

// Builds the nodes of a specialised region again, in the current one.
class RegionCopier {
 public:
  explicit RegionCopier(NodeStore& store) : store_(store) {}

  // A value that has no copy stands for itself.
  Value CopyOf(Value original) const;
  void SetCopy(Value original, Value copy) { copies_[KeyOf(original)] = copy; }

  // The arguments must have been given copies. `copied` is told of each node directly in `region`.
  void CopyNodes(const Region& region, bool with_effects,
                 const std::function<void(const Node&)>& copied = nullptr);

 private:
  Region* CopyRegion(const Region& region, bool with_effects);

  NodeStore& store_;
  std::unordered_map<ValueKey, Value> copies_;
};

}  // namespace sluice::autodiff
