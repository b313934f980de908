#include "runtime/warnings/warning_log.h"

#include <algorithm>
#include <cstdio>

#include "absl/strings/str_join.h"
#include "core/diagnostics/error.h"

namespace sluice {

std::vector<std::string> WarningCodes() {
  return {"damaged-checkpoint",    "effect-outside-branch", "growing-graph",
          "likely-shape-mismatch", "missing-update",        "never-enqueued",
          "outer-broadcast",       "position-lost",         "recompiling",
          "unsaved-training",      "untrained-variable",    "unused-effect"};
}

WarningLog::WarningLog(WarningOptions options) : options_(std::move(options)) {
  if (!options_.report)
    options_.report = [](const Diagnostic& warning) {
      std::fputs(ToText({warning}).c_str(), stderr);
    };
}

void WarningLog::Raise(std::vector<Diagnostic> warnings) {
  for (const auto& [code, level] : options_.levels) {
    if (std::ranges::count(WarningCodes(), code) > 0) continue;
    throw Error(Diagnostic{.code = "unknown-name",
                           .message = "there is no warning `" + code + "`",
                           .help = "there are `" + absl::StrJoin(WarningCodes(), "`, `") + "`"});
  }
  std::vector<Diagnostic> denied;
  for (Diagnostic& warning : warnings) {
    const auto entry = options_.levels.find(warning.code);
    const WarningLevel level = entry != options_.levels.end() ? entry->second : options_.others;
    if (level == WarningLevel::kDeny) denied.push_back(warning);
    if (level != WarningLevel::kWarn) continue;
    warning.severity = Severity::kWarning;
    const std::scoped_lock lock(mutex_);
    const std::string cause =
        warning.code + (warning.subjects.empty() ? "" : warning.subjects[0].node);
    if (reported_.insert(cause).second) options_.report(WithNoteOnCallers({warning})[0]);
  }
  FailIfAny(std::move(denied));
}

}  // namespace sluice
