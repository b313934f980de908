// A schedule as bytes. The code that reads them is in the same library, so there are no versions.
// Fields are found by structured bindings: one that is added cannot be forgotten, and one of a type
// that has no case here does not compile.

#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "executor/cuda/schedule.h"

namespace sluice::cuda {

// Reads and writes by one walk. `Stream` moves a number, or a block of bytes, in its own direction.
template <typename Stream>
class ScheduleWalk {
 public:
  explicit ScheduleWalk(Stream& stream) : stream_(stream) {}

  template <typename T>
  void Visit(T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      value = static_cast<T>(stream_.Number(static_cast<uint64_t>(value)));
    } else if constexpr (std::is_floating_point_v<T>) {
      stream_.Block(&value, sizeof(value));
    } else {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wc++26-extensions"
      auto& [... fields] = value;
#pragma clang diagnostic pop
      (Visit(fields), ...);
    }
  }

  void Visit(std::string& text) {
    text.resize(stream_.Number(text.size()));
    stream_.Block(text.data(), text.size());
  }

  template <typename T>
  void Visit(std::vector<T>& items) {
    items.resize(stream_.Number(items.size()));
    for (T& item : items) Visit(item);
  }

  template <typename T>
  void Visit(std::optional<T>& item) {
    if (stream_.Number(item ? 1 : 0) != 0) Visit(item ? *item : item.emplace());
  }

  template <typename... Kinds>
  void Visit(std::variant<Kinds...>& item) {
    const uint64_t index = stream_.Number(item.index());
    if (uint64_t kind = 0; index != item.index())
      ((kind++ == index ? void(item = Kinds()) : void()), ...);
    std::visit([this](auto& chosen) { this->Visit(chosen); }, item);
  }

 private:
  Stream& stream_;
};

// A number takes seven bits of each byte, the lowest first. The eighth says that more follow.
inline std::string Encode(Schedule schedule) {
  struct Writer {
    uint64_t Number(uint64_t number) {
      uint64_t rest = number;
      for (; rest >= 0x80; rest >>= 7U) bytes += static_cast<char>(rest | 0x80U);
      bytes += static_cast<char>(rest);
      return number;
    }
    void Block(const void* data, size_t size) {
      bytes.append(static_cast<const char*>(data), size);
    }

    std::string bytes;
  } writer;
  ScheduleWalk(writer).Visit(schedule);
  return std::move(writer.bytes);
}

// Of what `Encode` gave, and nothing else.
inline Schedule Decode(const char* bytes) {
  struct Reader {
    uint64_t Number(uint64_t) {
      const auto byte = static_cast<uint8_t>(*next++);
      return byte < 0x80 ? byte : (byte & 0x7fU) | (Number(0) << 7U);
    }
    void Block(void* data, size_t size) {
      std::memcpy(data, std::exchange(next, next + size), size);
    }

    const char* next;
  } reader = {bytes};
  Schedule schedule;
  ScheduleWalk(reader).Visit(schedule);
  return schedule;
}

}  // namespace sluice::cuda
