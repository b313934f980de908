#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "core/diagnostic.h"

namespace sluice {

// Where a node was defined. Recording one is cheap; turning it into text waits for a diagnostic.
class DefinitionSite {
 public:
  DefinitionSite() = default;

  // A line of the running program, and the calls that led to it.
  static DefinitionSite Capture(const std::source_location& location);
  // What a model file says, innermost frame first. Such files are never opened for an excerpt.
  static DefinitionSite Recorded(std::vector<SourceFrame> frames);

  // Fills in the location, the excerpt and the callers.
  void Describe(Subject& subject) const;

 private:
  std::source_location location_;
  std::vector<void*> return_addresses_;
  std::shared_ptr<const std::vector<SourceFrame>> recorded_;
};

}  // namespace sluice
