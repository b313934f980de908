#pragma once

#include "core/diagnostics/definition_site.h"

namespace sluice {

// While it lives, every node that this thread defines gets `site`. An interpreter's lines are not
// on the native call stack, so a binding to its language has to say where its user's call is.
class GivenSite {
 public:
  explicit GivenSite(DefinitionSite site);
  ~GivenSite();
  GivenSite(const GivenSite&) = delete;
  GivenSite& operator=(const GivenSite&) = delete;

 private:
  friend class DefinitionSite;

  DefinitionSite site_;
  const GivenSite* outer_;
};

}  // namespace sluice
