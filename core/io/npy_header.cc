#include "core/io/npy_header.h"

#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/diagnostics/error.h"
#include "re2/re2.h"

namespace sluice {
namespace {

// "f4", "b1".
std::string TypeCode(DType dtype) { return FactsOf(dtype).kind + std::to_string(SizeOf(dtype)); }

[[noreturn]] void FailUnsupported(std::string_view elements) {
  Fail("unsupported-dtype",
       "its elements are %s; a tensor holds bools, strings, or numbers of up to 64 bits", elements);
}

[[noreturn]] void FailAsDamaged() { Fail("invalid-file", "its header is damaged"); }

void ParseElementType(const std::string& description, NpyHeader& header) {
  header.big_endian = description.starts_with('>');
  const std::string code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) {
    throw Error(
        Diagnostic{.code = "unsupported-dtype",
                   .message = "its elements are pickled Python objects, which are never read",
                   .help = "for strings, save `array.astype(str)` or `array.astype(bytes)`"});
  }
  header.is_utf32 = code.starts_with('U');
  if (int32_t length = 0; (header.is_utf32 || code.starts_with('S')) &&
                          absl::SimpleAtoi(code.substr(1), &length) && length >= 0) {
    header.dtype = kString;
    header.string_bytes = int64_t{length} * (header.is_utf32 ? 4 : 1);
    return;
  }
  const auto dtype = FindDType([&](DType each) { return TypeCode(each) == code; });
  if (!dtype) FailUnsupported("of the type `" + description + "`");
  header.dtype = *dtype;
}

}  // namespace

NpyHeader ParseNpyHeader(std::string_view text) {
  // Python allows a comma after the last item, and Python 2 ends a long integer with `L`.
  static const RE2 entry(
      R"re(\s*['"](\w+)['"]\s*:\s*(?:['"]([^'"]*)['"]|(True|False|\([^)]*\)))\s*(?:,|\}\s*$))re",
      RE2::Latin1);
  static const RE2 size(R"(\s*(-?\d+)L?\s*(?:,|$))");
  static const RE2 end(R"(\s*\}?\s*)");
  if (text.find("'descr': [") != std::string::npos) FailUnsupported("records");
  re2::StringPiece rest(text.data(), text.size());
  if (!RE2::Consume(&rest, R"(\s*\{)")) FailAsDamaged();
  std::map<std::string, std::string> fields;
  for (std::string key, quoted, other; RE2::Consume(&rest, entry, &key, &quoted, &other);)
    fields[key] = quoted + other;
  const std::string& order = fields["fortran_order"];
  const std::string& shape = fields["shape"];
  if (fields["descr"].empty() || fields.size() != 3 || !RE2::FullMatch(rest, end) ||
      (order != "True" && order != "False") || !shape.starts_with('(') || !shape.ends_with(')'))
    FailAsDamaged();

  NpyHeader header = {.fortran_order = order == "True"};
  ParseElementType(fields["descr"], header);
  re2::StringPiece sizes(shape.data() + 1, shape.size() - 2);
  for (int64_t each = 0; RE2::Consume(&sizes, size, &each);) header.dims.push_back(each);
  if (!RE2::FullMatch(sizes, R"(\s*)")) FailAsDamaged();
  return header;
}

std::string FormatNpyHeader(const NpyHeader& header) {
  const Dims& dims = header.dims;
  const std::string code =
      header.dtype == kString ? absl::StrCat("S", header.string_bytes) : TypeCode(header.dtype);
  return absl::StrFormat("{'descr': '%c%s', 'fortran_order': False, 'shape': (%s%s), }",
                         SizeOf(header.dtype) <= 1 ? '|' : '<', code, absl::StrJoin(dims, ", "),
                         dims.size() == 1 ? "," : "");
}

}  // namespace sluice
