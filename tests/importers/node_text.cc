#include "tests/importers/node_text.h"

#include <map>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace sluice {
namespace {

std::string ValueText(const std::string& value) {
  if (value.starts_with('"')) return "s: " + value;
  if (value.starts_with("DT_")) return "type: " + value;
  if (value.starts_with("[DT_")) return "list { type: " + value + " }";
  const std::string number = value.find('.') != std::string::npos ? "f: " : "i: ";
  if (value.starts_with('[')) return "list { " + number + value + " }";
  if (value == "<>") return "shape {}";
  if (value.starts_with('<')) {
    return absl::StrReplaceAll(
        value, {{"<", "shape { dim { size: "}, {",", " } dim { size: "}, {">", " } }"}});
  }
  if (value == "true" || value == "false") return "b: " + value;
  return number + value;
}

}  // namespace

std::string NodeText(std::string_view name, std::string_view op,
                     const std::vector<std::string>& inputs, std::string_view attributes) {
  std::string text = absl::StrFormat("node { name: '%s' op: '%s'", name, op);
  for (const std::string& input : inputs) absl::StrAppend(&text, " input: '", input, "'");
  std::istringstream words{std::string(attributes)};
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    absl::StrAppendFormat(&text, " attr { key: '%s' value { %s } }", word.substr(0, equals),
                          ValueText(word.substr(equals + 1)));
  }
  return text + " }\n";
}

std::string ConstText(std::string_view name, std::string_view tensor) {
  return absl::StrFormat(
      "node { name: '%s' op: 'Const' attr { key: 'value' value { tensor { %s } } } }\n", name,
      tensor);
}

std::string TypeText(DType dtype) {
  const std::map<DType, std::string> names = {
      {kBool, "DT_BOOL"},  {kU8, "DT_UINT8"},   {kI32, "DT_INT32"},    {kI64, "DT_INT64"},
      {kF16, "DT_HALF"},   {kF32, "DT_FLOAT"},  {kF64, "DT_DOUBLE"},   {kI8, "DT_INT8"},
      {kU32, "DT_UINT32"}, {kU64, "DT_UINT64"}, {kC64, "DT_COMPLEX64"}};
  return names.at(dtype);
}

}  // namespace sluice
