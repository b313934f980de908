// A record is its length in eight bytes, the masked CRC-32C of those, its bytes, and the masked
// CRC-32C of those. Numbers are little-endian.

#include "core/io/record_reader.h"

#include <array>
#include <cstring>

#include "core/diagnostics/error.h"
#include "core/io/checksum.h"
#include "core/io/example.pb.h"
#include "core/limits.h"

namespace sluice {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kFirstReadBytes = 1U << 20U;
constexpr char kFirstByteOfZlib = 0x78;

// Whether the bytes end in the checksum of those before.
bool IsIntact(std::string_view bytes) {
  uint32_t stored = 0;
  std::memcpy(&stored, &bytes[bytes.size() - kChecksumBytes], kChecksumBytes);
  bytes.remove_suffix(kChecksumBytes);
  return stored == MaskedCrc32c(bytes);
}

template <typename T, typename List>
Tensor VectorOf(const List& list) {
  Tensor tensor = Tensor::Uninitialized(DTypeOf<T>(), {list.size()});
  std::copy(list.begin(), list.end(), tensor.mutable_data<T>().begin());
  return tensor;
}

Tensor FromIntegers(const example::Integers& list, std::string_view name, DType dtype) {
  const Tensor wide = VectorOf<int64_t>(list.value());
  Tensor narrow = wide.Cast(dtype);
  const Tensor back = narrow.Cast(kI64);
  for (int64_t i = 0; i < wide.size(); ++i) {
    const int64_t number = wide.data<int64_t>()[i];
    if (number != back.data<int64_t>()[i])
      Fail("invalid-file", "`%s` has the number %d, which %s cannot hold", name, number,
           ToString(dtype));
  }
  return narrow;
}

Tensor FromBytes(const example::Strings& list, std::string_view name, DType dtype) {
  if (list.value_size() != 1) {
    Fail("invalid-file", "`%s` has %s, and only one can be read", name,
         CountOf(list.value_size(), "string"));
  }
  const std::string& bytes = list.value(0);
  if (std::ssize(bytes) % SizeOf(dtype) != 0) {
    Fail("invalid-file", "`%s` has %s, which is no whole number of %s elements", name,
         CountOf(std::ssize(bytes), "byte"), ToString(dtype));
  }
  Tensor tensor =
      Tensor::Uninitialized(dtype == kBool ? kU8 : dtype, {std::ssize(bytes) / SizeOf(dtype)});
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.mutable_bytes().begin());
  return tensor.Cast(dtype);
}

}  // namespace

RecordReader::RecordReader(const std::filesystem::path& path, bool is_gzipped)
    : stream_(path, is_gzipped), example_(std::make_unique<example::Example>()) {}

RecordReader::~RecordReader() = default;

bool RecordReader::Next() {
  ++number_;
  offset_ = next_offset_;
  is_parsed_ = false;
  std::array<char, kLengthBytes + kChecksumBytes> header = {};
  const size_t count = stream_.Read(std::as_writable_bytes(std::span(header)));
  if (count == 0) return false;
  if (count < header.size()) Fail("invalid-file", "the file ends inside the record's header");
  if (!IsIntact({header.data(), header.size()})) {
    if (number_ > 1) Fail("invalid-file", "the record's length is damaged");
    BlameGzip({header.data(), header.size()});
    Fail("invalid-file", "it does not start as a TFRecord file does%s",
         header[0] == kFirstByteOfZlib ? "; if it was written with ZLIB, use GZIP" : "");
  }
  uint64_t length = 0;
  std::memcpy(&length, header.data(), kLengthBytes);
  limits::kMessageBytes.Check(length, "the record takes");
  // It grows as the bytes come, since they may not be there.
  for (record_.clear(); record_.size() < length + kChecksumBytes;) {
    const size_t done = record_.size();
    record_.resize(std::min(length + kChecksumBytes, (2 * done) + kFirstReadBytes));
    const std::span rest = std::as_writable_bytes(std::span(record_)).subspan(done);
    if (stream_.Read(rest) < rest.size())
      Fail("invalid-file", "the file ends inside the record, which has %d bytes", length);
  }
  if (!IsIntact(record_)) Fail("invalid-file", "the record is damaged: its checksum is wrong");
  next_offset_ += header.size() + record_.size();
  record_.resize(length);
  return true;
}

std::string RecordReader::place() const {
  return absl::StrFormat("record %d at byte %d", number_, offset_);
}

std::optional<Tensor> RecordReader::Feature(std::string_view name, DType dtype) {
  if (!is_parsed_ && !example_->ParseFromString(record_))
    Fail("invalid-file", "the record is not a `tf.train.Example`");
  is_parsed_ = true;
  // As in any map of protobuf's, the last entry counts.
  const example::List* last = nullptr;
  for (const example::Entry& entry : example_->entries().entry()) {
    if (entry.name() == name) last = &entry.list();
  }
  if (last == nullptr) return std::nullopt;
  const example::List& list = *last;
  if (list.has_strings()) return FromBytes(list.strings(), name, dtype);
  if (!list.has_floats() && !list.has_integers()) return std::nullopt;
  if (list.has_floats() && IsFloat(dtype))
    return VectorOf<float>(list.floats().value()).Cast(dtype);
  if (list.has_integers() && (IsInteger(dtype) || dtype == kBool))
    return FromIntegers(list.integers(), name, dtype);
  Fail("invalid-file", "`%s` holds %s, but is read as %s", name,
       list.has_floats() ? "floats" : "integers", ToString(dtype));
}

}  // namespace sluice
