#include "core/io/npy_header.h"

#include <array>
#include <charconv>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/error.h"

namespace sluice {
namespace {

constexpr std::array kDTypes = {kBool, kI8,  kI16, kI32, kI64, kU8, kU16,
                                kU32,  kU64, kF16, kF32, kF64, kC64};

// "f4", "b1".
std::string TypeCode(DType dtype) {
  const char* kind = "b";
  if (IsFloat(dtype)) kind = "f";
  if (dtype == kC64) kind = "c";
  if (IsInteger(dtype)) kind = IsSignedInteger(dtype) ? "i" : "u";
  return absl::StrCat(kind, SizeOf(dtype));
}

[[noreturn]] void FailUnsupported(std::string_view elements) {
  Fail("unsupported-dtype",
       "its elements are %s; a tensor holds bools, strings, or numbers of up to 64 bits", elements);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  NpyHeader Parse() {
    std::set<std::string_view> keys;
    Expect("{");
    ParseListUntil("}", [&] {
      const std::string_view key = ParseString();
      Expect(":");
      ParseField(key);
      keys.insert(key);
    });
    SkipSpace();
    if (keys.size() != 3 || !rest_.empty()) FailDamaged();
    return header_;
  }

 private:
  void ParseField(std::string_view key) {
    if (key == "descr") {
      ParseElementType();
    } else if (key == "fortran_order") {
      header_.fortran_order = Accept("True");
      if (!header_.fortran_order) Expect("False");
    } else if (key == "shape") {
      header_.dims.clear();
      Expect("(");
      ParseListUntil(")", [&] { header_.dims.push_back(ParseInteger()); });
    } else {
      FailDamaged();
    }
  }

  void ParseElementType() {
    if (Accept("[")) FailUnsupported("records");
    const std::string_view description = ParseString();
    header_.big_endian = description.starts_with('>');
    const std::string_view code =
        description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O')) {
      throw Error(
          Diagnostic{.code = "unsupported-dtype",
                     .message = "its elements are pickled Python objects, which are never read",
                     .help = "for strings, save `array.astype(str)` or `array.astype(bytes)`"});
    }
    header_.is_utf32 = code.starts_with('U');
    if (int32_t length = 0; (header_.is_utf32 || code.starts_with('S')) &&
                            absl::SimpleAtoi(std::string(code.substr(1)), &length) && length >= 0) {
      header_.dtype = kString;
      header_.string_bytes = int64_t{length} * (header_.is_utf32 ? 4 : 1);
      return;
    }
    const auto* const dtype = std::ranges::find(kDTypes, code, TypeCode);
    if (dtype == kDTypes.end()) FailUnsupported(absl::StrFormat("of the type `%s`", description));
    header_.dtype = *dtype;
  }

  // Items between commas; Python allows one more comma at the end.
  template <typename Item>
  void ParseListUntil(std::string_view end, const Item& item) {
    while (!Accept(end)) {
      item();
      if (Accept(",")) continue;
      Expect(end);
      break;
    }
  }

  std::string_view ParseString() {
    const char quote = Accept("\"") ? '"' : '\'';
    if (quote == '\'') Expect("'");
    const size_t length = rest_.find(quote);
    if (length == std::string_view::npos) FailDamaged();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  int64_t ParseInteger() {
    SkipSpace();
    int64_t number = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (error != std::errc()) FailDamaged();
    rest_.remove_prefix(end - rest_.begin());
    Accept("L");  // Python 2 marks long integers.
    return number;
  }

  bool Accept(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) FailDamaged();
  }

  void SkipSpace() {
    while (!rest_.empty() && absl::ascii_isspace(rest_.front())) rest_.remove_prefix(1);
  }

  [[noreturn]] static void FailDamaged() { Fail("invalid-file", "its header is damaged"); }

  std::string_view rest_;
  NpyHeader header_;
};

}  // namespace

NpyHeader ParseNpyHeader(std::string_view text) { return Parser(text).Parse(); }

std::string FormatNpyHeader(const NpyHeader& header) {
  const Dims& dims = header.dims;
  const std::string code =
      header.dtype == kString ? absl::StrCat("S", header.string_bytes) : TypeCode(header.dtype);
  return absl::StrFormat("{'descr': '%c%s', 'fortran_order': False, 'shape': (%s%s), }",
                         SizeOf(header.dtype) <= 1 ? '|' : '<', code, absl::StrJoin(dims, ", "),
                         dims.size() == 1 ? "," : "");
}

}  // namespace sluice
