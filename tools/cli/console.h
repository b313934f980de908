#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sluice/sluice.h"

namespace sluice::cli {

// Results go to stdout and all else to stderr. In JSON, each message is one object on one line.
class Console {
 public:
  explicit Console(bool json) : json_(json) {}

  bool json() const { return json_; }

  static absl::Status Print(std::string_view result);
  // The result of a command whose output is a file. In text, success is silent.
  absl::Status Wrote(const std::string& path) const;
  void Note(const std::string& message) const;
  void Report(const std::vector<Diagnostic>& diagnostics) const;

 private:
  bool json_;
};

// A JSON string, with its quotes.
std::string JsonString(std::string_view text);

}  // namespace sluice::cli
