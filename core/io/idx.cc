// Two zero bytes, one for the element type and one for the rank; then the sizes, of four bytes
// each; then the elements. All are big-endian.

#include "core/io/idx.h"

#include <array>

#include "core/io/input_stream.h"
#include "core/io/npy.h"
#include "core/limits.h"

namespace sluice {
namespace {

using Word = std::array<uint8_t, 4>;

Word ReadWord(InputStream& stream) {
  Word word = {};
  if (stream.Read(std::as_writable_bytes(std::span(word))) < word.size())
    Fail("invalid-file", "it %s", stream.size_limit() == 0 ? "is empty" : "ends inside its header");
  return word;
}

DType DTypeNumbered(uint8_t number) {
  constexpr uint8_t kFirst = 0x08;
  constexpr std::array kDTypes = {kU8, kI8, DType::kUnknown, kI16, kI32, kF32, kF64};
  const size_t index = number - kFirst;
  return index < kDTypes.size() ? kDTypes[index] : DType::kUnknown;
}

TensorType ReadHeader(InputStream& stream) {
  const Word magic = ReadWord(stream);
  BlameGzip({reinterpret_cast<const char*>(magic.data()), magic.size()});
  const DType dtype = DTypeNumbered(magic[2]);
  if (magic[0] != 0 || magic[1] != 0 || dtype == DType::kUnknown)
    Fail("invalid-file", "it is not in the IDX format");
  Dims dims(magic[3]);
  for (int64_t& size : dims) {
    for (const uint8_t byte : ReadWord(stream)) size = (size * 256) + byte;
  }
  ElementCount(dims);
  return {dtype, dims};
}

Tensor ReadArray(InputStream& stream) {
  const TensorType type = ReadHeader(stream);
  const size_t width = SizeOf(type.dtype);
  const uint64_t needed = StoredBytes(type.dtype, type.shape.sizes());
  if (stream.is_compressed()) limits::kUnpackedBytes.Check(needed, "it unpacks to");
  if (needed > stream.size_limit())
    Fail("invalid-file", "it is cut short: %s takes %d bytes", ToString(type), needed);
  Tensor tensor = Tensor::Uninitialized(type.dtype, type.shape.sizes());
  const std::span bytes = tensor.mutable_bytes();
  if (const size_t count = stream.Read(bytes); count < needed) {
    Fail("invalid-file", "it is cut short: %s takes %d bytes, and there are %d", ToString(type),
         needed, count);
  }
  // Reaching the end also verifies gzip's checksum.
  if (std::byte more{}; stream.Read({&more, 1}) > 0)
    Fail("invalid-file", "it is too long: %s takes %d bytes", ToString(type), needed);
  for (size_t i = 0; width > 1 && i < needed; i += width)
    std::ranges::reverse(bytes.subspan(i, width));
  return tensor;
}

template <typename Result>
absl::StatusOr<Result> FromFile(const std::filesystem::path& path, Result (*read)(InputStream&)) {
  return CatchErrors([&] {
    return WithContext("cannot read `" + path.string() + "`", [&] {
      InputStream stream(path);
      return read(stream);
    });
  });
}

}  // namespace

absl::StatusOr<Tensor> ReadIdx(const std::filesystem::path& path) {
  return FromFile(path, ReadArray);
}

absl::StatusOr<TensorType> ReadIdxType(const std::filesystem::path& path) {
  return FromFile(path, ReadHeader);
}

}  // namespace sluice
