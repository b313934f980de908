#include "importers/raw_tensor.h"

#include <algorithm>
#include <bit>

#include "core/diagnostics/error.h"
#include "core/limits.h"

namespace sluice {

static_assert(std::endian::native == std::endian::little);

Tensor FromBytes(DType dtype, const Dims& sizes, std::string_view bytes) {
  if (const uint64_t wanted = StoredBytes(dtype, sizes); bytes.size() != wanted) {
    Fail("invalid-file", "%s takes %d bytes, but the file has %d",
         ToString(TensorType{dtype, sizes}), wanted, bytes.size());
  }
  // A bool may be any byte in a file, but must be 0 or 1 in a tensor.
  Tensor tensor = Tensor::Uninitialized(dtype == kBool ? kU8 : dtype, sizes);
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.mutable_bytes().begin());
  return tensor.Cast(dtype);
}

}  // namespace sluice
