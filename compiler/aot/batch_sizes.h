// What the expressions of a graph say of its batch, which is its only open size.

#pragma once

#include <optional>
#include <string>

#include "compiler/specialize/specialization.h"

namespace sluice::aot {

// Throws the diagnostic that blames `node`'s origin. `reason` is like "reduces over the batch".
[[noreturn]] void RefuseBatch(const Node& node, const std::string& reason);

// A graph in which each tensor has at most one open size, which is a multiple of the batch, and in
// which the batch's size goes into nothing but shapes.
class BatchSizes {
 public:
  // Throws unless it is such.
  explicit BatchSizes(Specialization graph);

  const Specialization& graph() const { return graph_; }

  static std::optional<int> AxisOf(Value value);
  // The size of that axis for one row.
  int64_t PerRow(Value value) const;

  // The same nodes with constant sizes, whatever the guards say of that batch.
  Specialization At(int64_t batch) const;

 private:
  void CheckTypes(const Node& node) const;
  void CheckNumbers() const;
  bool IsMultiple(Size size) const;
  Dims ValuesAt(const Sizes& sizes, int64_t batch) const;

  Specialization graph_;
  Size batch_;
};

}  // namespace sluice::aot
