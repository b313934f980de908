// What a session does about things that are allowed, but seldom meant.
//
//   Session session(graph, {.warnings = {.levels = {{"growing-graph", WarningLevel::kDeny}}}});

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/diagnostics/diagnostic.h"

namespace sluice {

enum class WarningLevel : uint8_t {
  kAllow,  // Say nothing.
  kWarn,   // Report it once, and go on.
  kDeny,   // Fail the run before it starts.
};

struct WarningOptions {
  std::map<std::string, WarningLevel> levels;  // By code.
  WarningLevel others = WarningLevel::kWarn;
  // It must not use the session. By default, warnings go to the standard error stream.
  std::function<void(const Diagnostic&)> report;
};

std::vector<std::string> WarningCodes();

}  // namespace sluice
