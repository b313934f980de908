#include "core/io/literal.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "core/diagnostics/error.h"

namespace sluice {
namespace {

constexpr std::string_view kSpace = " \t\r\n";
constexpr std::string_view kWordEnd = " \t\r\n,[]";
// From here on, a double no longer tells neighbouring integers apart.
constexpr double kExactIntegers = 0x1p53;

std::optional<bool> ParseBool(std::string_view word) {
  if (word == "true" || word == "True" || word == "TRUE") return true;
  if (word == "false" || word == "False" || word == "FALSE") return false;
  return std::nullopt;
}

template <typename T>
std::errc ParseNumber(std::string_view word, T& number) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return end == word.end() ? error : std::errc::invalid_argument;
}

bool IsScalar(std::string_view word) {
  double number = 0;
  return ParseBool(word) || ParseNumber(word, number) != std::errc::invalid_argument;
}

bool IsQuoted(std::string_view word) { return word.starts_with('"') || word.starts_with('\''); }

// With its quotes. Empty if it is never closed.
std::string_view QuotedWord(std::string_view text) {
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i] == text[0]) return text.substr(0, i + 1);
    if (text[i] == '\\' && text[0] == '"') ++i;
  }
  return {};
}

// The words of a literal in row-major order, and the sizes that its brackets give.
class Layout {
 public:
  explicit Layout(std::string_view text) : rest_(text) {
    ParseItem(0);
    SkipSpace();
    if (!rest_.empty()) Expected("the end");
  }

  const std::vector<std::string_view>& words() const { return words_; }
  const Dims& dims() const { return dims_; }

 private:
  static constexpr int64_t kUnset = -1;

  void ParseItem(size_t depth) {
    if (Accept('[')) return ParseList(depth);
    const std::string_view word =
        IsQuoted(rest_) ? QuotedWord(rest_) : rest_.substr(0, rest_.find_first_of(kWordEnd));
    if (IsQuoted(rest_) && word.empty()) Expected("a closing quote for the string");
    if (!IsQuoted(word) && !IsScalar(word))
      Expected("a number, `true`, `false` or a string in quotes");
    if (depth != dims_.size()) Ragged();
    words_.push_back(word);
    rest_.remove_prefix(word.size());
  }

  void ParseList(size_t depth) {
    if (depth == kMaxRank) {
      Fail("invalid-literal", "its lists are nested too deeply; the limit is %d", kMaxRank);
    }
    if (depth == dims_.size()) {
      if (!words_.empty()) Ragged();
      dims_.push_back(kUnset);
    }
    int64_t count = 0;
    for (; !Accept(']'); ++count) {
      if (count > 0 && !Accept(',')) Expected("`,` or `]`");
      if (count > 0 && Accept(']')) break;
      ParseItem(depth + 1);
    }
    if (dims_[depth] == kUnset) dims_[depth] = count;
    if (dims_[depth] != count) Ragged();
  }

  bool Accept(char token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void SkipSpace() { rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpace), rest_.size())); }

  [[noreturn]] void Expected(std::string_view what) const {
    constexpr size_t kShown = 20;
    if (rest_.empty()) Fail("invalid-literal", "expected %s at the end", what);
    Fail("invalid-literal", "expected %s at `%s`", what, rest_.substr(0, kShown));
  }
  [[noreturn]] static void Ragged() { Fail("invalid-literal", "its lists differ in shape"); }

  std::string_view rest_;
  std::vector<std::string_view> words_;
  Dims dims_;
};

DType WrittenType(const std::vector<std::string_view>& words) {
  const auto is_bool = [](std::string_view word) { return ParseBool(word).has_value(); };
  const auto is_integer = [](std::string_view word) {
    int64_t number = 0;
    return ParseNumber(word, number) != std::errc::invalid_argument;
  };
  if (words.empty()) return kF32;
  if (IsQuoted(words[0])) return kString;
  if (std::ranges::all_of(words, is_bool)) return kBool;
  return std::ranges::all_of(words, is_integer) ? kI32 : kF32;
}

std::optional<Tensor> ToFloat(std::string_view word, DType dtype) {
  double number = 0;
  if (ParseNumber(word, number) != std::errc()) return std::nullopt;
  Tensor element = Tensor(number).Cast(dtype);
  if (std::isfinite(number) && std::isinf(element.Cast(kF64).item<double>())) return std::nullopt;
  return element;
}

template <typename Wide>
std::optional<Tensor> ToInteger(std::string_view word, DType dtype) {
  Wide number = 0;
  if (ParseNumber(word, number) != std::errc()) {
    // "3.0" and "1e3" are whole numbers too.
    double real = 0;
    if (ParseNumber(word, real) != std::errc() || real != std::trunc(real) ||
        std::abs(real) >= kExactIntegers || (real < 0 && std::is_unsigned_v<Wide>)) {
      return std::nullopt;
    }
    number = static_cast<Wide>(real);
  }
  Tensor element = Tensor(number).Cast(dtype);
  if (!element.Cast(DTypeOf<Wide>()).IdenticalTo(number)) return std::nullopt;
  return element;
}

std::optional<Tensor> ToElement(std::string_view word, DType dtype) {
  if (const std::optional<bool> truth = ParseBool(word); truth && dtype == kBool) return *truth;
  if (IsFloat(dtype)) return ToFloat(word, dtype);
  if (dtype == kC64) {
    const std::optional<Tensor> real = ToFloat(word, kF32);
    return real ? std::optional(real->Cast(kC64)) : std::nullopt;
  }
  return IsSignedInteger(dtype) ? ToInteger<int64_t>(word, dtype)
                                : ToInteger<uint64_t>(word, dtype);
}

Tensor ToStrings(const Layout& layout) {
  std::vector<std::string> strings;
  for (const std::string_view word : layout.words()) {
    if (!IsQuoted(word)) Fail("invalid-literal", "as a string, %s needs quotes", word);
    if (word.starts_with('\'')) {
      strings.emplace_back(word.substr(1, word.size() - 2));
      continue;
    }
    const auto json = nlohmann::json::parse(word, nullptr, /*allow_exceptions=*/false);
    if (!json.is_string()) Fail("invalid-literal", "%s is not a string of JSON", word);
    strings.push_back(json.get<std::string>());
  }
  return Tensor::Strings(layout.dims(), std::move(strings));
}

}  // namespace

bool LooksLikeLiteral(std::string_view text) {
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return false;
  text = text.substr(first, text.find_last_not_of(kSpace) + 1 - first);
  return IsScalar(text) || IsQuoted(text) || (text.starts_with('[') && !text.ends_with(".npy"));
}

Tensor ParseLiteral(std::string_view text, DType dtype) {
  const Layout layout(text);
  if (dtype == DType::kUnknown) dtype = WrittenType(layout.words());
  if (dtype == kString) return ToStrings(layout);
  Tensor tensor = Tensor::Uninitialized(dtype, layout.dims());
  auto next = tensor.mutable_bytes().begin();
  for (const std::string_view word : layout.words()) {
    const std::optional<Tensor> element = ToElement(word, dtype);
    if (!element) Fail("invalid-literal", "%s cannot hold %s", ToString(dtype), word);
    next = std::ranges::copy(element->bytes(), next).out;
  }
  return tensor;
}

}  // namespace sluice
