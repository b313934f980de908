#include "ops/strings/unicode.h"

#include <utf8proc.h>

#include <array>
#include <span>

namespace sluice {
namespace {

constexpr int32_t kCapitalSigma = 0x3a3;
constexpr int32_t kFinalSigma = 0x3c2;
constexpr int32_t kCapitalIWithDot = 0x130;

// Of the character that `bytes` starts with. Negative if there is none.
int64_t Decode(std::string_view bytes, int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()), std::ssize(bytes), &code);
}

// Whether some ending makes a character of these bytes.
bool StartsCharacter(std::string_view bytes) {
  int32_t code = 0;
  return Decode(std::string(bytes) + "\x80\x80", code) > std::ssize(bytes);
}

bool IsCased(const Character& letter) {
  if (letter.code == Character::kMalformed) return false;
  const utf8proc_category_t category = utf8proc_category(letter.code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

}  // namespace

std::vector<Character> CharactersOf(std::string_view text) {
  std::vector<Character> characters;
  while (!text.empty()) {
    int32_t code = 0;
    int64_t length = Decode(text, code);
    if (length < 0) {
      code = Character::kMalformed;
      length = 1;
      while (length < std::ssize(text) && StartsCharacter(text.substr(0, length + 1))) ++length;
    }
    characters.push_back({code, text.substr(0, length)});
    text.remove_prefix(length);
  }
  return characters;
}

bool AppendCharacter(int32_t code, std::string& text) {
  if (!utf8proc_codepoint_valid(code)) return false;
  std::array<uint8_t, 4> bytes;
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
  return true;
}

std::string ToLower(std::string_view text) {
  const std::vector<Character> letters = CharactersOf(text);
  std::string lower;
  for (size_t i = 0; i < letters.size(); ++i) {
    const auto [code, bytes] = letters[i];
    if (code == Character::kMalformed) {
      lower += bytes;
    } else if (code == kCapitalIWithDot) {
      lower += "i\u0307";
    } else {
      const bool is_final_sigma = code == kCapitalSigma && i > 0 && IsCased(letters[i - 1]) &&
                                  (i + 1 == letters.size() || !IsCased(letters[i + 1]));
      AppendCharacter(is_final_sigma ? kFinalSigma : utf8proc_tolower(code), lower);
    }
  }
  return lower;
}

std::string ToUpper(std::string_view text) {
  std::string upper;
  for (const auto [code, bytes] : CharactersOf(text)) {
    if (code == Character::kMalformed) {
      upper += bytes;
      continue;
    }
    // A sharp s or a ligature stands for several letters, which folding its case spells out.
    std::array<int32_t, 4> letters = {code};
    int64_t count = 1;
    if (utf8proc_category(code) == UTF8PROC_CATEGORY_LL)
      count =
          utf8proc_decompose_char(code, letters.data(), letters.size(), UTF8PROC_CASEFOLD, nullptr);
    for (const int32_t letter : std::span(letters).first(count))
      AppendCharacter(utf8proc_toupper(letter), upper);
  }
  return upper;
}

}  // namespace sluice
