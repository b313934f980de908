#include "runtime/data/parts.h"

#include "core/error.h"

namespace sluice::data {
namespace {

void RequireAlike(const Part& first, const Part& other, size_t position) {
  // Rows of one tensor share their sizes.
  if (&first.dims() == &other.dims()) return;
  if (first.dtype() == other.dtype() && first.dims() == other.dims()) return;
  Fail("shape-mismatch", "cannot make a batch: part %d is %s in one element, and %s in another",
       position, ToString(TensorType{first.dtype(), first.dims()}),
       ToString(TensorType{other.dtype(), other.dims()}));
}

}  // namespace

Part Part::Whole(Tensor tensor) {
  Dims dims = tensor.dims();
  const std::span bytes = tensor.bytes();
  return {std::make_shared<Source>(
              Source{std::move(tensor), std::move(dims), bytes.data(), bytes.size()}),
          0};
}

Part Part::FirstRow(Tensor tensor) {
  Dims dims(tensor.dims().begin() + 1, tensor.dims().end());
  const size_t row_bytes = ElementCount(dims) * SizeOf(tensor.dtype());
  const std::byte* start = tensor.bytes().data();
  return {std::make_shared<Source>(Source{std::move(tensor), std::move(dims), start, row_bytes}),
          0};
}

Tensor Part::ToTensor() const {
  if (source_->tensor.rank() == std::ssize(dims())) return source_->tensor;
  Tensor row = Tensor::Uninitialized(dtype(), dims());
  std::ranges::copy(bytes(), row.mutable_bytes().begin());
  return row;
}

Parts ToParts(std::vector<Tensor> tensors) {
  Parts parts;
  for (Tensor& tensor : tensors) parts.push_back(Part::Whole(std::move(tensor)));
  return parts;
}

std::vector<Tensor> ToTensors(const Parts& parts) {
  std::vector<Tensor> tensors;
  tensors.reserve(parts.size());
  for (const Part& part : parts) tensors.push_back(part.ToTensor());
  return tensors;
}

std::vector<Tensor> Stack(std::span<const Parts> elements) {
  const Parts& first = elements.front();
  for (const Parts& element : elements) {
    if (element.size() == first.size()) continue;
    Fail("invalid-argument", "cannot make a batch: one element has %s, and another %d",
         CountOf(std::ssize(first), "part"), element.size());
  }
  std::vector<Tensor> batch;
  for (size_t i = 0; i < first.size(); ++i) {
    Dims dims = first[i].dims();
    dims.insert(dims.begin(), std::ssize(elements));
    std::byte* target =
        batch.emplace_back(Tensor::Uninitialized(first[i].dtype(), dims)).mutable_bytes().data();
    for (const Parts& element : elements) {
      RequireAlike(first[i], element[i], i);
      target = std::ranges::copy(element[i].bytes(), target).out;
    }
  }
  return batch;
}

}  // namespace sluice::data
