#include "api/c/tensors.h"

#include "api/c/errors.h"

namespace sluice::c {
namespace {

static_assert(SLUICE_STRING + 1 == kDTypeFacts.size(), "each element type needs its code");

Dims DimsOf(int32_t rank, const int64_t* dims) {
  if (rank < 0 || rank > kMaxRank)
    Fail("invalid-argument", "`rank` is %d, and must be from 0 to %d", rank, kMaxRank);
  const std::span sizes = ArrayOf(dims, rank, "dims");
  Dims result(sizes.begin(), sizes.end());
  if (std::ranges::any_of(result, [](int64_t size) { return size < 0; }))
    Fail("invalid-argument", "`dims` is %s, which has a negative size", ToString(result));
  return result;
}

template <typename T>
std::shared_ptr<T> Unowned(T* address) {
  return {std::shared_ptr<void>(), address};
}

}  // namespace

sluice_dtype CodeOf(DType dtype) { return static_cast<sluice_dtype>(dtype); }

Tensor Lend(const sluice_tensor& tensor, const Session& session) {
  const Tensor& view = tensor.tensor;
  if (!tensor.is_wrapped) return view;
  if (!tensor.wraps_gpu_memory) return Tensor::Lent(view);
  return Tensor::Lent(
      Require(session.Borrow(Unowned(view.bytes().data()), view.dtype(), view.dims())));
}

}  // namespace sluice::c

namespace c = sluice::c;

sluice_error* sluice_tensor_wrap(sluice_dtype dtype, int32_t rank, const int64_t* dims, void* data,
                                 size_t bytes, sluice_memory memory, sluice_tensor** tensor) {
  return c::Guarded([&] {
    sluice_tensor*& result = c::Cleared(tensor, "tensor");
    if (dtype <= SLUICE_UNKNOWN || dtype >= std::ssize(sluice::kDTypeFacts) ||
        dtype == SLUICE_STRING)
      sluice::Fail("invalid-argument", "`dtype` is %d, which is not a type of numbers", dtype);
    if (memory != SLUICE_HOST && memory != SLUICE_GPU)
      sluice::Fail("invalid-argument", "`memory` is %d, not SLUICE_HOST or SLUICE_GPU", memory);
    const sluice::Tensor view =
        sluice::Tensor::Over(c::Unowned(static_cast<std::byte*>(data)),
                             static_cast<sluice::DType>(dtype), c::DimsOf(rank, dims));
    const size_t width = SizeOf(view.dtype());
    const size_t needed = view.size() * width;
    if (needed > 0) c::NotNull(data, "data");
    if (bytes < needed) {
      sluice::Fail("bad-buffer", "`bytes` is %d, and %s takes %d", bytes, ToString(view.type()),
                   needed);
    }
    const size_t alignment = FactsOf(view.dtype()).kind == 'c' ? width / 2 : width;
    if (reinterpret_cast<uintptr_t>(data) % alignment != 0)
      sluice::Fail("bad-buffer", "`data` is not aligned for %s", ToString(view.dtype()));
    result = new sluice_tensor{view, true, memory == SLUICE_GPU};
  });
}

sluice_error* sluice_tensor_of_strings(int32_t rank, const int64_t* dims,
                                       const char* const* strings, const size_t* lengths,
                                       size_t count, sluice_tensor** tensor) {
  return c::Guarded([&] {
    sluice_tensor*& result = c::Cleared(tensor, "tensor");
    const sluice::Dims sizes = c::DimsOf(rank, dims);
    if (std::cmp_not_equal(count, sluice::ElementCount(sizes))) {
      sluice::Fail("bad-buffer", "`count` is %d, but `dims` is %s", count, sluice::ToString(sizes));
    }
    std::vector<std::string> copies;
    for (const char* text : c::ArrayOf(strings, count, "strings")) {
      c::NotNull(text, absl::StrFormat("strings[%d]", copies.size()));
      copies.emplace_back(text, lengths != nullptr ? lengths[copies.size()] : std::strlen(text));
    }
    result = new sluice_tensor{sluice::Tensor::Strings(sizes, std::move(copies))};
  });
}

sluice_dtype sluice_tensor_dtype(const sluice_tensor* tensor) {
  return tensor != nullptr ? c::CodeOf(tensor->tensor.dtype()) : SLUICE_UNKNOWN;
}

int32_t sluice_tensor_rank(const sluice_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.rank() : 0;
}

const int64_t* sluice_tensor_dims(const sluice_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.dims().data() : nullptr;
}

size_t sluice_tensor_size(const sluice_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.size() : 0;
}

sluice_memory sluice_tensor_memory(const sluice_tensor* tensor) {
  const bool is_on_gpu =
      tensor != nullptr && (tensor->wraps_gpu_memory || tensor->tensor.device_memory() != nullptr);
  return is_on_gpu ? SLUICE_GPU : SLUICE_HOST;
}

const void* sluice_tensor_data(const sluice_tensor* tensor) {
  if (tensor == nullptr || tensor->tensor.dtype() == sluice::kString) return nullptr;
  const sluice::DeviceMemory* memory = tensor->tensor.device_memory();
  return memory != nullptr ? memory->address() : tensor->tensor.bytes().data();
}

const char* sluice_tensor_string(const sluice_tensor* tensor, size_t position, size_t* length) {
  const bool exists =
      sluice_tensor_dtype(tensor) == SLUICE_STRING && position < sluice_tensor_size(tensor);
  const std::string_view text = exists ? tensor->tensor.strings()[position] : std::string_view();
  if (length != nullptr) *length = text.size();
  return exists && text.empty() ? "" : text.data();
}

void sluice_tensor_free(sluice_tensor* tensor) { delete tensor; }
