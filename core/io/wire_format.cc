#include "core/io/wire_format.h"

namespace sluice {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

}  // namespace

std::optional<WireField> WireReader::Next() {
  if (rest_.empty() || state_ != State::kSound) return std::nullopt;
  const uint64_t tag = ReadVarint();
  if (state_ != State::kSound) return std::nullopt;
  WireField field = {.number = tag >> 3U};
  switch (tag & 7U) {
    case kVarint:
      ReadVarint();
      break;
    case kFixed64:
      Take(8);
      break;
    case kFixed32:
      Take(4);
      break;
    case kDelimited:
      field.is_delimited = true;
      field.payload = Take(ReadVarint());
      break;
    default:
      state_ = State::kMalformed;
  }
  if (field.number == 0) state_ = State::kMalformed;
  return state_ == State::kMalformed ? std::nullopt : std::optional(field);
}

uint64_t WireReader::ReadVarint() {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const std::string_view next = Take(1);
    if (next.empty()) return 0;
    const uint64_t byte = static_cast<uint8_t>(next.front());
    value |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return value;
  }
  state_ = State::kMalformed;
  return 0;
}

std::string_view WireReader::Take(uint64_t count) {
  if (count > rest_.size()) state_ = State::kTruncated;
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(taken.size());
  return taken;
}

}  // namespace sluice
