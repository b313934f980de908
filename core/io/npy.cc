#include "core/io/npy.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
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

void RequireSize(const NpyHeader& header, uint64_t needed, uint64_t left) {
  if (needed == left) return;
  Fail("invalid-file", "it is %s: %s takes %d bytes, and there are %d",
       needed > left ? "cut short" : "too long", ToString(TensorType{header.dtype, header.dims}),
       needed, left);
}

std::string FromUtf32(std::string_view stored, bool big_endian, int64_t position) {
  std::string text;
  for (size_t i = 0; i < stored.size(); i += 4) {
    std::array<uint8_t, 4> bytes;
    std::ranges::copy(stored.substr(i, 4), bytes.begin());
    if (big_endian) std::ranges::reverse(bytes);
    const auto code = std::bit_cast<int32_t>(bytes);
    if (!utf8proc_codepoint_valid(code))
      Fail("invalid-file", "string %d has U+%04X, which is no character of Unicode", position,
           code);
    text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
  }
  return text;
}

Tensor ReadStrings(Source& source, const NpyHeader& header) {
  const int64_t count = ElementCount(header.dims);
  StringBytes(count, source.left());
  RequireSize(header, count * header.string_bytes, source.left());
  const std::string stored = source.Take(source.left());
  Tensor order = Tensor::Uninitialized(kI64, header.dims);
  std::iota(order.mutable_data<int64_t>().begin(), order.mutable_data<int64_t>().end(), int64_t{0});
  if (header.fortran_order) order = FromFortranOrder(order);
  std::vector<std::string> strings;
  for (const int64_t i : order.data<int64_t>()) {
    const std::string_view bytes =
        std::string_view(stored).substr(i * header.string_bytes, header.string_bytes);
    std::string text =
        header.is_utf32 ? FromUtf32(bytes, header.big_endian, i) : std::string(bytes);
    strings.emplace_back(text, 0, text.find_last_not_of('\0') + 1);
  }
  return Tensor::Strings(header.dims, std::move(strings));
}

// u8[count, longest].
Tensor PaddedWithZeros(const Tensor& strings) {
  int64_t width = 1;
  for (int64_t i = 0; const std::string& text : strings.strings()) {
    if (text.ends_with('\0')) {
      throw Error(Diagnostic{
          .code = "unsupported-dtype",
          .message = absl::StrFormat("string %d ends in a zero byte, which NumPy would drop", i),
          .help = "`sluice run --format json` prints strings whole"});
    }
    width = std::max(width, std::ssize(text));
    ++i;
  }
  StringBytes(strings.size(), StoredBytes(kU8, {strings.size(), width}));
  Tensor padded = Tensor::Zeros(kU8, {strings.size(), width});
  for (int64_t i = 0; const std::string& text : strings.strings())
    std::ranges::copy(text, padded.mutable_data<uint8_t>().begin() + (width * i++));
  return padded;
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
  if (header.dtype == kString) return ReadStrings(source, header);
  RequireSize(header, StoredBytes(header.dtype, header.dims), source.left());
  Tensor tensor = Tensor::Uninitialized(header.dtype, header.dims);
  read(tensor.mutable_bytes());
  if (header.big_endian) SwapByteOrder(tensor);
  if (header.dtype == kBool) {
    // NumPy takes any other byte for true, but C++ and generated code do not.
    for (std::byte& byte : tensor.mutable_bytes()) byte = std::min(byte, std::byte{1});
  }
  return header.fortran_order ? FromFortranOrder(tensor) : tensor;
}

EncodedNpy EncodeNpy(const Tensor& tensor) {
  NpyHeader described = {tensor.dtype() == kBF16 ? kF32 : tensor.dtype(), tensor.dims()};
  const Tensor elements =
      tensor.dtype() == kString ? PaddedWithZeros(tensor) : tensor.Cast(described.dtype);
  if (tensor.dtype() == kString) described.string_bytes = elements.dims()[1];
  std::string header = FormatNpyHeader(described);
  const size_t unpadded = kMagic.size() + 4 + header.size() + 1;
  header.append((kDataAlignment - (unpadded % kDataAlignment)) % kDataAlignment, ' ');
  header += '\n';
  // Version 1.0, whose two bytes of length are enough for any rank.
  const std::string version_and_length = {1, 0, static_cast<char>(header.size()),
                                          static_cast<char>(header.size() >> 8U)};
  return {std::string(kMagic) + version_and_length + header, elements};
}

uint64_t SizeOfFile(const std::filesystem::path& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) Fail("unreadable-file", "it is not a regular file");
  if (error) Fail("unreadable-file", "%s", error.message());
  return size;
}

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path) {
  return CatchErrors([&] {
    return WithContext("cannot read `" + path.string() + "`", [&] { return ReadNpyFile(path); });
  });
}

absl::Status WriteNpy(const std::filesystem::path& path, const Tensor& tensor) {
  return CatchErrors([&] {
    RequireOutputName(path, FileFormat::kNpy);
    const auto [prefix, stored] =
        WithContext("cannot write `" + path.string() + "`", [&] { return EncodeNpy(tensor); });
    OutputFile file(path);
    file.Append(std::as_bytes(std::span(prefix)));
    file.Append(stored.bytes());
    file.Commit();
  });
}

}  // namespace sluice
