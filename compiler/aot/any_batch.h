#pragma once

#include <functional>
#include <vector>

#include "compiler/aot/row_analysis.h"

namespace sluice::aot {

// A computation that has been shown to treat each row of its batch alone, and all rows alike, so
// that a batch can be served in chunks of any sizes.
class AnyBatch {
 public:
  using Specializer = std::function<Specialization(int64_t batch)>;

  // Throws, naming a node, if that cannot be shown.
  static AnyBatch Show(const Specializer& specialize);

  // Made from what was analysed, and not by specialising again: an expansion may treat a size such
  // as one in a way of its own, which would be wrong for a chunk.
  Specialization For(int64_t batch) const;

  // The proof goes no further.
  int64_t largest_batch() const { return probes_.all().back().batch; }
  // Of the feeds, then the fetches.
  const std::vector<RowLayout>& layouts() const { return layouts_; }

 private:
  explicit AnyBatch(std::vector<Probe> probes);

  Probes probes_;
  std::vector<RowLayout> layouts_;
};

}  // namespace sluice::aot
