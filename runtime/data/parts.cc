#include "runtime/data/parts.h"

#include "core/diagnostics/error.h"
#include "ops/primitives/strided.h"

namespace sluice::data {
namespace {

void RequireAlike(const Part& first, const Part& other, size_t position) {
  // Rows of one tensor share their sizes.
  if (&first.dims() == &other.dims()) return;
  if (first.dtype() == other.dtype() && first.dims() == other.dims()) return;
  Fail("shape-mismatch", "cannot make a batch: part %d is %s in one element, and %s in another",
       position, ToString(first.type()), ToString(other.type()));
}

void RequireSameParts(std::span<const Parts> elements) {
  for (const Parts& element : elements) {
    if (element.size() == elements.front().size()) continue;
    Fail("invalid-argument", "cannot make a batch: one element has %s, and another %d",
         CountOf(std::ssize(elements.front()), "part"), element.size());
  }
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
  if (!is_row()) return source_->tensor;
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

std::vector<Tensor> StackPadded(std::span<const Parts> elements, std::span<const double> fills) {
  const Parts& first = elements.front();
  RequireSameParts(elements);
  if (fills.size() != 1 && fills.size() != first.size())
    Fail("invalid-argument", "an element has %s, but there are %d values to pad with",
         CountOf(std::ssize(first), "part"), fills.size());
  std::vector<Tensor> batch;
  for (size_t i = 0; i < first.size(); ++i) {
    Dims dims = first[i].dims();
    for (const Parts& element : elements) {
      if (element[i].dtype() != first[i].dtype() || element[i].dims().size() != dims.size())
        RequireAlike(first[i], element[i], i);
      std::ranges::transform(dims, element[i].dims(), dims.begin(), std::ranges::max);
    }
    StridedView place = {RowMajorStrides(dims)};
    const int64_t stride = ElementCount(dims);
    dims.insert(dims.begin(), std::ssize(elements));
    const Tensor fill = Tensor(fills[fills.size() == 1 ? 0 : i]).Cast(first[i].dtype());
    Tensor& padded = batch.emplace_back(ReadView(fill, BroadcastView({}, dims), dims));
    for (const Parts& element : elements) {
      WriteView(padded, place, element[i].ToTensor());
      place.offset += stride;
    }
  }
  return batch;
}

std::vector<Tensor> Stack(std::span<const Parts> elements) {
  const Parts& first = elements.front();
  RequireSameParts(elements);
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
