#include "ops/primitives/strided.h"

#include <cstring>

namespace sluice {
namespace {

template <size_t kBytes>
void CopyElements(const Dims& dims, std::byte* target, const StridedView& to,
                  const std::byte* source, const StridedView& from) {
  const int64_t count = dims.back();
  const int64_t to_step = to.strides[dims.size() - 1];
  const int64_t from_step = from.strides[dims.size() - 1];
  ForEachPosition({dims.begin(), dims.end() - 1}, to, from, [=](int64_t t, int64_t s) {
    for (int64_t i = 0; i < count; ++i, t += to_step, s += from_step)
      std::memcpy(target + (t * kBytes), source + (s * kBytes), kBytes);
  });
}

void Copy(Dims dims, Tensor& target_tensor, const StridedView& to, const Tensor& source_tensor,
          const StridedView& from) {
  if (ElementCount(dims) == 0) return;
  std::byte* target = target_tensor.mutable_bytes().data();
  const std::byte* source = source_tensor.bytes().data();
  const int size = SizeOf(source_tensor.dtype());

  // Weights are packed this way, so it pays to move contiguous runs whole.
  int64_t run = 1;
  while (!dims.empty()) {
    const size_t last = dims.size() - 1;
    if (dims[last] != 1 && (to.strides[last] != run || from.strides[last] != run)) break;
    run *= dims[last];
    dims.pop_back();
  }
  if (run == 1 && size == 4 && !dims.empty())
    return CopyElements<4>(dims, target, to, source, from);
  ForEachPosition(dims, to, from, [&](int64_t t, int64_t s) {
    std::memcpy(target + (t * size), source + (s * size), run * size);
  });
}

}  // namespace

StridedView BroadcastView(const Dims& from, const Dims& to) {
  StridedView view = {RowMajorStrides(from)};
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) view.strides[axis] = 0;
  }
  view.strides.insert(view.strides.begin(), to.size() - from.size(), 0);
  return view;
}

Tensor ReadView(const Tensor& source, const StridedView& view, const Dims& dims) {
  Tensor result = Tensor::Uninitialized(source.dtype(), dims);
  Copy(dims, result, {RowMajorStrides(dims)}, source, view);
  return result;
}

void WriteView(Tensor& target, const StridedView& view, const Tensor& source) {
  Copy(source.dims(), target, view, source, {RowMajorStrides(source.dims())});
}

std::string Whereabouts(int64_t position, const Dims& dims, const char* operand) {
  if (dims.empty() || ElementCount(dims) == 0) return "";
  Dims index;
  for (const int64_t stride : RowMajorStrides(dims)) {
    index.push_back(position / stride);
    position %= stride;
  }
  return " (at " + ToString(index) + " of the " + operand + ")";
}

}  // namespace sluice
