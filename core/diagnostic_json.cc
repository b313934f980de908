#include <nlohmann/json.hpp>

#include "core/diagnostic.h"
#include "core/error.h"

namespace sluice {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceFrame, function, file, line, column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Subject, node, summary, location, excerpt, label, callers,
                                   needed_by, help)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Diagnostic, code, message, subjects, help)

std::string ToJson(const std::vector<Diagnostic>& diagnostics) {
  // Names come from users' files and need not be valid UTF-8.
  return nlohmann::json(diagnostics).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::vector<Diagnostic> DiagnosticsFromJson(std::string_view json) {
  try {
    return nlohmann::json::parse(json).get<std::vector<Diagnostic>>();
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

}  // namespace sluice
