#include "core/io/wire_format.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <array>

namespace sluice {
namespace {

using Wire = google::protobuf::internal::WireFormatLite;

constexpr size_t kMaxVarintBytes = 10;

void AppendVarint(uint64_t value, std::string& bytes) {
  std::array<uint8_t, kMaxVarintBytes> buffer = {};
  bytes.append(buffer.data(),
               google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, buffer.data()));
}

std::optional<std::string> Without(std::string_view message, std::span<const uint64_t> path,
                                   bool is_outermost, std::vector<std::string_view>& taken) {
  std::string rest;
  WireReader reader(message);
  while (const std::optional<WireField> field = reader.Next()) {
    if (field->number != path[0] || !field->is_delimited) {
      rest += field->encoded;
      continue;
    }
    if (is_outermost) taken.emplace_back();
    if (path.size() == 1) {
      taken.back() = field->payload;
      continue;
    }
    const std::optional<std::string> inner = Without(field->payload, path.subspan(1), false, taken);
    if (!inner) return std::nullopt;
    AppendDelimitedField(field->number, *inner, rest);
  }
  return reader.state() == WireReader::State::kSound ? std::optional(rest) : std::nullopt;
}

}  // namespace

std::optional<WireField> WireReader::Next() {
  if (rest_.empty() || state_ != State::kSound) return std::nullopt;
  const std::string_view start = rest_;
  const uint64_t tag = ReadVarint();
  if (state_ != State::kSound) return std::nullopt;
  WireField field = {.number = tag >> 3U};
  switch (tag & 7U) {
    case Wire::WIRETYPE_VARINT:
      ReadVarint();
      break;
    case Wire::WIRETYPE_FIXED64:
      Take(8);
      break;
    case Wire::WIRETYPE_FIXED32:
      Take(4);
      break;
    case Wire::WIRETYPE_LENGTH_DELIMITED:
      field.is_delimited = true;
      field.payload = Take(ReadVarint());
      break;
    default:
      state_ = State::kMalformed;
  }
  field.encoded = start.substr(0, start.size() - rest_.size());
  if (field.number == 0) state_ = State::kMalformed;
  return state_ == State::kMalformed ? std::nullopt : std::optional(field);
}

uint64_t WireReader::ReadVarint() {
  const auto available = static_cast<int>(std::min(rest_.size(), kMaxVarintBytes));
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(rest_.data()),
                                                available);
  uint64_t value = 0;
  const bool is_sound = stream.ReadVarint64(&value);
  Take(is_sound ? stream.CurrentPosition() : kMaxVarintBytes);
  if (!is_sound && state_ == State::kSound) state_ = State::kMalformed;
  return is_sound ? value : 0;
}

std::string_view WireReader::Take(uint64_t count) {
  if (count > rest_.size()) state_ = State::kTruncated;
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  return taken;
}

void AppendDelimitedField(uint64_t number, std::string_view payload, std::string& message) {
  AppendVarint((number << 3U) | Wire::WIRETYPE_LENGTH_DELIMITED, message);
  AppendVarint(payload.size(), message);
  message += payload;
}

std::optional<std::string> TakeOutFields(std::string_view message, std::span<const uint64_t> path,
                                         std::vector<std::string_view>& taken) {
  return Without(message, path, /*is_outermost=*/true, taken);
}

}  // namespace sluice
