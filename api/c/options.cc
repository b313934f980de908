#include "api/c/options.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/diagnostics/error.h"

namespace sluice::c {

void ApplyOptions(const char* const* options, const std::map<std::string, OptionSetter>& setters) {
  for (; options != nullptr && *options != nullptr; ++options) {
    const std::pair<std::string, std::string> option =
        absl::StrSplit(*options, absl::MaxSplits('=', 1));
    const auto& [key, value] = option;
    const auto setter = setters.find(key);
    if (setter == setters.end()) {
      const auto name = [](std::string* text, const auto& each) { *text += each.first; };
      throw Error(Diagnostic{.code = "invalid-argument",
                             .message = "`options` has `" + key + "`, which is not known here",
                             .help = "the keys are " + absl::StrJoin(setters, ", ", name)});
    }
    if (value.empty() || !setter->second(value))
      Fail("invalid-argument", "in `options`, `%s` cannot be `%s`", key, value);
  }
}

}  // namespace sluice::c
