// Strings as UTF-8.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

struct Character {
  static constexpr int32_t kMalformed = -1;

  int32_t code;
  std::string_view bytes;
};

// Each longest run of bytes that starts a character and does not finish it is one malformed one.
std::vector<Character> CharactersOf(std::string_view text);

// Gives false, and adds nothing, for a number that is no code point or is a surrogate.
bool AppendCharacter(int32_t code, std::string& text);

// By Unicode's rules for no language in particular. Malformed bytes stay as they are.
std::string ToLower(std::string_view text);
std::string ToUpper(std::string_view text);

}  // namespace sluice
