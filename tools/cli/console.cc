#include "tools/cli/console.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>
#include <system_error>

namespace sluice::cli {
namespace {

bool WantsColor() {
  const char* no_color = std::getenv("NO_COLOR");
  return isatty(STDERR_FILENO) != 0 && (no_color == nullptr || *no_color == '\0');
}

}  // namespace

absl::Status Console::Print(std::string_view result) {
  if (std::fwrite(result.data(), 1, result.size(), stdout) == result.size() &&
      std::fflush(stdout) == 0) {
    return absl::OkStatus();
  }
  const std::string reason = std::generic_category().message(errno);
  return ToStatus({{.code = "unwritable-file", .message = "cannot write the results: " + reason}});
}

absl::Status Console::Wrote(const std::string& path) const {
  return json_ ? Print(R"({"out":)" + JsonString(path) + "}\n") : absl::OkStatus();
}

void Console::Note(const std::string& message) const {
  if (json_) {
    std::cerr << R"({"note":)" << JsonString(message) << "}\n";
  } else {
    std::cerr << "note: " << Printable(message) << "\n";
  }
}

void Console::Report(const std::vector<Diagnostic>& diagnostics) const {
  if (json_) {
    std::cerr << R"({"diagnostics":)" << ToJson(diagnostics) << "}\n";
  } else {
    std::cerr << ToText(diagnostics, WantsColor());
  }
}

std::string JsonString(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace sluice::cli
