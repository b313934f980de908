#include "tests/importers/text_graph.h"

#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "tests/support/scratch.h"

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

absl::StatusOr<Graph> LoadContents(std::string_view contents) {
  const ScratchFolder folder;
  return Load(folder.Write("model", contents));
}

}  // namespace sluice
