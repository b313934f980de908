#include "importers/tensorflow/ops/positions.h"

#include "ops/array.h"
#include "ops/lists/list.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {

Value ElementOf(Value vector, int64_t index) {
  if (vector.node()->op->name == "concat") {
    for (const Value part : vector.node()->inputs) {
      if (index < part.shape()[0].size()) return ElementOf(part, index);
      index -= part.shape()[0].size();
    }
  }
  return vector.rank() == 0 ? vector : Reshape(Slice(vector, 0, {index, index + 1}), {});
}

std::optional<Size> IntegerIfKnown(const Expansion& op, Value scalar) {
  if (VariesWithIteration(scalar)) return std::nullopt;
  try {
    return op.KnownSymbolically(scalar).front();
  } catch (const Error& error) {
    if (error.diagnostics().front().code != "unsupported-dynamic-shape") throw;
    return std::nullopt;
  }
}

}  // namespace sluice::tensorflow
