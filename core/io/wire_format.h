// One level of protobuf's binary format, without a schema and without copying.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice {

struct WireField {
  uint64_t number = 0;
  bool is_delimited = false;  // A message, a string or a packed list, rather than a number.
  std::string_view payload;   // Of a delimited field.
};

class WireReader {
 public:
  enum class State : uint8_t { kSound, kTruncated, kMalformed };

  explicit WireReader(std::string_view message) : rest_(message) {}

  // Nothing at the end or after damage. A field that is cut short comes with what there is of it.
  std::optional<WireField> Next();

  // The pieces that fields are made of. Other formats have them too.
  uint64_t ReadVarint();
  std::string_view Take(uint64_t count);

  State state() const { return state_; }
  bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
  State state_ = State::kSound;
};

}  // namespace sluice
