#include "core/io/npy.h"

#include <algorithm>
#include <bit>
#include <system_error>

#include "core/io/file_names.h"
#include "core/io/files.h"
#include "core/io/input_file.h"
#include "core/io/npy_header.h"
#include "core/io/output_file.h"
#include "core/limits.h"

namespace sluice {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kDataAlignment = 64;
// Far more than any array of numbers needs.
constexpr uint32_t kMaxHeaderBytes = 1 << 20;

// A source of known size, so that nothing is allocated for bytes that are not there.
class Source {
 public:
  Source(ReadBytes read, uint64_t size) : read_(read), left_(size) {}

  uint64_t left() const { return left_; }

  std::string Take(size_t count) {
    if (count > left_) Fail("invalid-file", "it ends inside its header");
    std::string text(count, '\0');
    read_(std::as_writable_bytes(std::span(text)));
    left_ -= count;
    return text;
  }

 private:
  ReadBytes read_;
  uint64_t left_;
};

NpyHeader ReadHeader(Source& source) {
  const std::string magic = source.Take(std::min<uint64_t>(kMagic.size(), source.left()));
  if (magic.empty()) Fail("invalid-file", "it is empty");
  if (magic.starts_with("PK")) Fail("invalid-file", "it is an .npz archive, not one .npy array");
  if (magic != kMagic) Fail("invalid-file", "it is not in the .npy format");
  const int version = static_cast<unsigned char>(source.Take(2).front());
  if (version < 1 || version > 3) {
    Fail("invalid-file", "it has version %d of the .npy format; 1 to 3 are known", version);
  }
  uint32_t length = 0;
  std::ranges::copy(source.Take(version == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  if (length > kMaxHeaderBytes) Fail("invalid-file", "its header is damaged");
  return ParseNpyHeader(source.Take(length));
}

void SwapByteOrder(Tensor& tensor) {
  const std::span bytes = tensor.mutable_bytes();
  const size_t width = SizeOf(tensor.dtype() == kC64 ? kF32 : tensor.dtype());
  for (size_t i = 0; i < bytes.size(); i += width) std::ranges::reverse(bytes.subspan(i, width));
}

// `stored` has the right sizes, but its first axis varies fastest.
Tensor FromFortranOrder(const Tensor& stored) {
  Tensor result = Tensor::Uninitialized(stored.dtype(), stored.dims());
  const Dims& dims = stored.dims();
  const Dims strides = RowMajorStrides(dims);
  const int64_t width = SizeOf(stored.dtype());
  const std::byte* source = stored.bytes().data();
  std::byte* target = result.mutable_bytes().data();
  for (int64_t i = 0; i < stored.size(); ++i) {
    int64_t position = 0;
    int64_t rest = i;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      position += rest % dims[axis] * strides[axis];
      rest /= dims[axis];
    }
    std::copy_n(source + (i * width), width, target + (position * width));
  }
  return result;
}

Tensor ReadNpyFile(const std::filesystem::path& path) {
  const InputFile file(path);
  uint64_t offset = 0;
  const auto read = [&](std::span<std::byte> bytes) {
    file.Read(offset, bytes);
    offset += bytes.size();
  };
  return DecodeNpy(read, file.size());
}

}  // namespace

Tensor DecodeNpy(ReadBytes read, uint64_t size) {
  Source source(read, size);
  const NpyHeader header = ReadHeader(source);
  const uint64_t needed = StoredBytes(header.dtype, header.dims);
  if (needed != source.left()) {
    Fail("invalid-file", "it is %s: %s takes %d bytes, and there are %d",
         needed > source.left() ? "cut short" : "too long",
         ToString(TensorType{header.dtype, header.dims}), needed, source.left());
  }
  Tensor tensor = Tensor::Uninitialized(header.dtype, header.dims);
  read(tensor.mutable_bytes());
  if (header.big_endian) SwapByteOrder(tensor);
  if (header.dtype == kBool) {
    // NumPy takes any other byte for true, but C++ and generated code do not.
    for (std::byte& byte : tensor.mutable_bytes()) byte = std::min(byte, std::byte{1});
  }
  return header.fortran_order ? FromFortranOrder(tensor) : tensor;
}

Tensor InNumpyType(const Tensor& tensor) {
  return tensor.dtype() == kBF16 ? tensor.Cast(kF32) : tensor;
}

std::string NpyPrefix(const Tensor& tensor) {
  std::string header = FormatNpyHeader(tensor.dtype(), tensor.dims());
  const size_t unpadded = kMagic.size() + 4 + header.size() + 1;
  header.append((kDataAlignment - (unpadded % kDataAlignment)) % kDataAlignment, ' ');
  header += '\n';
  // Version 1.0, whose two bytes of length are enough for any rank.
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8U)};
  return std::string(kMagic) + version_and_length + header;
}

uint64_t SizeOfFile(const std::filesystem::path& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) Fail("unreadable-file", "it is not a regular file");
  if (error) Fail("unreadable-file", "%s", error.message());
  return size;
}

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path) {
  return CatchErrors([&]() -> absl::StatusOr<Tensor> {
    return WithContext("cannot read `" + path.string() + "`", [&] { return ReadNpyFile(path); });
  });
}

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor) {
  return CatchErrors([&] {
    RequireOutputName(path, FileFormat::kNpy);
    const Tensor stored = InNumpyType(tensor);
    const std::string prefix = NpyPrefix(stored);
    OutputFile file(path);
    file.Append(std::as_bytes(std::span(prefix)));
    file.Append(stored.bytes());
    file.Commit();
    return absl::OkStatus();
  });
}

}  // namespace sluice
