#include "importers/onnx/tensor_proto.h"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/diagnostics/error.h"
#include "core/elements.h"
#include "core/limits.h"
#include "importers/onnx/narrow_types.h"
#include "importers/onnx/ops/element_types.h"
#include "importers/raw_tensor.h"

namespace sluice::onnx {
namespace {

template <typename List>
Tensor FromList(const Dims& dims, const List& list) {
  if (list.size() != ElementCount(dims)) {
    Fail("invalid-file", "it has the shape %s, but %s", ToString(dims),
         CountOf(list.size(), "element"));
  }
  std::vector elements(list.begin(), list.end());
  if constexpr (std::is_same_v<typename List::value_type, std::string>) {
    return Tensor::Strings(dims, std::move(elements));
  } else {
    return Tensor::Of(dims, elements);
  }
}

// Its pages take no time or memory until they are used.
Tensor UntouchedZeros(DType dtype, const Dims& dims) {
  constexpr size_t kAlignment = 64;
  const size_t size = StoredBytes(dtype, dims);
  size_t room = size + kAlignment;
  void* start = std::calloc(room, 1);
  if (start == nullptr) throw std::bad_alloc();
  const std::shared_ptr<void> owner(start, &std::free);
  return Tensor::Over({owner, static_cast<std::byte*>(std::align(kAlignment, size, start, room))},
                      dtype, dims);
}

Tensor ReadElements(const schema::TensorProto& proto, DType dtype, const Dims& dims,
                    ExternalData& external) {
  if (dtype == kString) return FromList(dims, proto.string_data());
  StoredBytes(dtype, dims);  // It refuses an impossible shape.
  if (proto.data_location() == schema::TensorProto::EXTERNAL) {
    std::map<std::string, std::string> entries;
    for (const auto& entry : proto.external_data()) entries[entry.key()] = entry.value();
    return external.Read(entries, dtype, dims);
  }
  if (!proto.raw_data().empty()) return FromBytes(dtype, dims, proto.raw_data());
  if (dtype == kF32) return FromList(dims, proto.float_data());
  if (dtype == kF64) return FromList(dims, proto.double_data());
  if (dtype == kI64) return FromList(dims, proto.int64_data());
  if (dtype == kU32 || dtype == kU64) return FromList(dims, proto.uint64_data()).Cast(dtype);
  const Tensor integers = FromList(dims, proto.int32_data());
  if (!IsHalf(dtype)) return integers.Cast(dtype);
  const Tensor bits = integers.Cast(kU16);
  Tensor halves = Tensor::Uninitialized(dtype, dims);
  std::ranges::copy(bits.bytes(), halves.mutable_bytes().begin());
  return halves;
}

}  // namespace

Tensor ReadTensor(const schema::TensorProto& proto, ExternalData& external) {
  return ReadElements(proto, ElementType(proto.data_type()),
                      {proto.dims().begin(), proto.dims().end()}, external);
}

Tensor ReadNarrowWeight(const schema::TensorProto& proto, ExternalData& external) {
  const Dims dims(proto.dims().begin(), proto.dims().end());
  const int64_t bits = ElementCount(dims) * NarrowBits(proto.data_type());
  return WidenCodes(proto.data_type(), ReadElements(proto, kU8, {(bits + 7) / 8}, external), dims);
}

Tensor ReadTensor(const schema::SparseTensorProto& proto, ExternalData& external) {
  const Tensor values = ReadTensor(proto.values(), external);
  if (values.dtype() == kString)
    Fail("unsupported-dtype", "a sparse tensor of strings is not supported");
  const Tensor indices = ReadTensor(proto.indices(), external);
  const Dims dims(proto.dims().begin(), proto.dims().end());
  // An index is either a row-major position or a row of coordinates.
  const Dims extents = indices.rank() == 1 ? Dims{ElementCount(dims)} : dims;
  if (indices.size() != values.size() * std::ssize(extents)) {
    Fail("invalid-file", "its indices, %s, do not fit its %s", ToString(indices.type()),
         CountOf(values.size(), "value"));
  }
  external.CountUnpacked(StoredBytes(values.dtype(), dims));
  Tensor dense = UntouchedZeros(values.dtype(), dims);
  const std::vector<int64_t> coordinates = Elements<int64_t>(indices);
  const int64_t width = SizeOf(values.dtype());
  auto next = coordinates.begin();
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t extent : extents) {
      if (*next < 0 || *next >= extent) {
        Fail("invalid-file", "its index %d is not in [0, %d)", *next, extent);
      }
      position = (position * extent) + *next++;
    }
    std::ranges::copy(values.bytes().subspan(i * width, width),
                      dense.mutable_bytes().begin() + (position * width));
  }
  return dense;
}

}  // namespace sluice::onnx
