#include "frontend/run_checks.h"

#include <algorithm>

namespace sluice {
namespace {

// Written only during static initialisation.
std::vector<RunCheck>& Checks() {
  static auto* const checks = new std::vector<RunCheck>;
  return *checks;
}

}  // namespace

bool RegisterRunCheck(RunCheck check) {
  Checks().push_back(check);
  return true;
}

std::vector<Diagnostic> WarningsFor(const Dependencies& needed) {
  std::vector<Diagnostic> warnings;
  for (const RunCheck check : Checks())
    std::ranges::move(check(needed), std::back_inserter(warnings));
  std::ranges::sort(warnings, {},
                    [](const Diagnostic& each) { return std::tie(each.code, each.message); });
  return warnings;
}

}  // namespace sluice
