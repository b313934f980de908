#pragma once

#include <functional>
#include <vector>

#include "compiler/aot/row_analysis.h"

namespace sluice::aot {

// A computation that has been shown to treat each row of its batch alone, and all rows alike, so
// that a batch can be served in chunks of any sizes.
class AnyBatch {
 public:
  using Specializer =
      std::function<Specialization(const Request&, std::shared_ptr<symbolic::SizeSpace>)>;

  // The batch is each size of the request that has a symbol. Throws, naming a node, if that cannot
  // be shown.
  AnyBatch(const Request& request, const Specializer& specialize);

  // Made from what was analysed, and not by specialising again: an expansion may treat a size such
  // as one in a way of its own, which would be wrong for a chunk.
  Specialization For(int64_t batch) const { return sizes_.At(batch); }

  // The proof goes no further.
  int64_t largest_batch() const { return largest_batch_; }
  // Of the feeds, then the fetches.
  const std::vector<RowLayout>& layouts() const { return layouts_; }

 private:
  BatchSizes sizes_;
  std::vector<RowLayout> layouts_;
  int64_t largest_batch_;
};

}  // namespace sluice::aot
