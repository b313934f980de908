#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "core/diagnostics/diagnostic.h"

namespace sluice {

// Where a node was defined. Recording one is cheap; turning it into text waits for a diagnostic.
class DefinitionSite {
 public:
  struct Text {
    std::vector<SourceFrame> frames;  // The definition, then its callers, innermost first.
    std::string excerpt;              // The definition's line.
    bool lacks_line_tables = false;
  };

  DefinitionSite() = default;

  // A line of the running program, and the calls that led to it.
  static DefinitionSite Capture(const std::source_location& location);
  // What a model file says. The files that it names are never opened.
  static DefinitionSite Recorded(std::vector<SourceFrame> frames, std::string excerpt = "");

  // Sites with the same line and callers share their text. Null if the site is unknown.
  std::shared_ptr<const Text> text() const;
  // Fills in the location, the excerpt and the callers.
  void Describe(Subject& subject) const;

 private:
  class CallStack;

  std::shared_ptr<const CallStack> stack_;
  std::shared_ptr<const Text> recorded_;
};

}  // namespace sluice
