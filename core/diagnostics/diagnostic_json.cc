#include <nlohmann/json.hpp>

#include "core/diagnostics/diagnostic.h"
#include "core/diagnostics/error.h"

namespace sluice {

// Saved graphs hold this form, so a field that is missing takes its default.
NLOHMANN_JSON_SERIALIZE_ENUM(Severity,
                             {{Severity::kError, "error"},
                              {Severity::kWarning, "warning"}})  // NOLINT(*-avoid-c-arrays)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SourceFrame, function, file, line, column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Subject, node, summary, location, excerpt, label,
                                                callers, needed_by, help)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Iteration, loop, index)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Diagnostic, code, message, subjects, related,
                                                iterations, notes, help, severity)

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
