#include "tools/cli/console.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <system_error>

namespace sluice::cli {
namespace {

bool WantsColor() {
  const char* no_color = std::getenv("NO_COLOR");
  return isatty(STDERR_FILENO) != 0 && (no_color == nullptr || *no_color == '\0');
}

}  // namespace

void Console::Print(std::string_view result) {
  if (std::fwrite(result.data(), 1, result.size(), stdout) != result.size() ||
      std::fflush(stdout) != 0)
    Fail("unwritable-file", "cannot write the results: %s", std::generic_category().message(errno));
}

void Console::Note(const std::string& message) const {
  std::cerr << (json_ ? OneLine({{"note", message}}) : "note: " + Printable(message)) << "\n";
}

void Console::Report(const std::vector<Diagnostic>& diagnostics) const {
  if (json_) {
    std::cerr << R"({"diagnostics":)" << ToJson(diagnostics) << "}\n";
  } else {
    std::cerr << ToText(diagnostics, WantsColor());
  }
}

Json DescribeTensor(const std::string& name, const std::string& tensor, const TensorType& type) {
  const auto size = [](const Dim& dim) { return dim.is_known() ? Json(dim.size()) : Json(); };
  return {{"name", name},
          {"tensor", tensor},
          {"dtype", ToString(type.dtype)},
          {"shape", type.shape.has_rank() ? ListOf(type.shape.dims(), size) : Json()}};
}

std::string OneLine(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace sluice::cli
