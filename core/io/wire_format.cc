#include "core/io/wire_format.h"

namespace sluice {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

void AppendVarint(uint64_t value, std::string& bytes) {
  for (; value >= 0x80; value >>= 7U) bytes.push_back(static_cast<char>(value | 0x80U));
  bytes.push_back(static_cast<char>(value));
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
  field.encoded = start.substr(0, start.size() - rest_.size());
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

void AppendDelimitedField(uint64_t number, std::string_view payload, std::string& message) {
  AppendVarint((number << 3U) | kDelimited, message);
  AppendVarint(payload.size(), message);
  message += payload;
}

std::optional<std::string> TakeOutFields(std::string_view message, std::span<const uint64_t> path,
                                         std::vector<std::string_view>& taken) {
  return Without(message, path, /*is_outermost=*/true, taken);
}

}  // namespace sluice
