// One level of protobuf's binary format, without a schema and without copying. Protobuf's own
// parser stops at 2 GiB, and copies every weight.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

struct WireField {
  uint64_t number = 0;
  bool is_delimited = false;  // A message, a string or a packed list, rather than a number.
  std::string_view payload;   // Of a delimited field.
  std::string_view encoded;   // All of it, with its tag.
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

// Adds a message, a string or a packed list to `message`.
void AppendDelimitedField(uint64_t number, std::string_view payload, std::string& message);

// `message` without some delimited fields, which a parser would otherwise copy. `path` numbers a
// repeated field, and then a field within each message down from that. `taken` gets a payload for
// each entry of the first, which is empty if it has none. Gives nothing for a damaged message.
std::optional<std::string> TakeOutFields(std::string_view message, std::span<const uint64_t> path,
                                         std::vector<std::string_view>& taken);

}  // namespace sluice
