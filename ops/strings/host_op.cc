#include "ops/strings/host_op.h"

#include "core/limits.h"
#include "frontend/node_store.h"

namespace sluice {

std::function<Values(const Expansion&)> OnHost(std::function<Tensors(const HostCall&)> function) {
  return [function = std::move(function)](const Expansion& op) {
    std::vector<Tensor> operands;
    for (const Value input : op.inputs) operands.push_back(op.store.ToHost(input));
    Values results;
    for (Tensor& result : function({operands, op.attributes}))
      results.push_back(op.store.FromHost(std::move(result)));
    return results;
  };
}

void StringsBuilder::Add(std::string element) {
  length_ += element.size();
  StringBytes(elements_.size() + 1, length_);
  elements_.push_back(std::move(element));
}

void FailAtElement(const Tensor& tensor, int64_t position, std::string_view reason) {
  if (tensor.rank() == 0) Fail("invalid-data", "%s", reason);
  Dims index;
  for (const int64_t stride : RowMajorStrides(tensor.dims())) {
    index.push_back(position / stride);
    position %= stride;
  }
  Fail("invalid-data", "%s (at %s of the input)", reason, ToString(index));
}

}  // namespace sluice
