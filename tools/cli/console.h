#pragma once

#include <nlohmann/json.hpp>

#include "core/diagnostics/error.h"
#include "core/shape.h"

namespace sluice::cli {

using Json = nlohmann::ordered_json;

Json ListOf(const auto& items, const auto& describe) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(std::invoke(describe, item));
  return list;
}

// Its shape has null for what is unknown.
Json DescribeTensor(const std::string& name, const std::string& tensor, const TensorType& type);
std::string OneLine(const Json& json);

// Results go to stdout and all else to stderr. In JSON, each message is one object on one line.
class Console {
 public:
  explicit Console(bool json) : json_(json) {}

  bool json() const { return json_; }

  static void Print(std::string_view result);
  // Whichever form was asked for.
  void Print(std::string_view text, const Json& json) const {
    json_ ? Print(OneLine(json) + "\n") : Print(text);
  }
  // The result of a command whose output is a file. In text, success is silent.
  void Wrote(const std::string& path) const { Print("", {{"out", path}}); }
  void Note(const std::string& message) const;
  void Report(const std::vector<Diagnostic>& diagnostics) const;

 private:
  bool json_;
};

}  // namespace sluice::cli
