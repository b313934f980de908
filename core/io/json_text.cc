#include "core/io/json_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace sluice {

std::string ValidUtf8(std::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return std::string(text);
  return nlohmann::json::parse(QuotedJson(text)).get<std::string>();
}

std::string QuotedJson(std::string_view text) {
  const std::string json = nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true,
                                                     nlohmann::json::error_handler_t::replace);
  return absl::StrReplaceAll(json, {{"<", R"(\u003c)"}});
}

}  // namespace sluice
