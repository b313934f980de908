#pragma once

#include <string>
#include <vector>

#include "core/diagnostics/diagnostic.h"

namespace sluice {

// One kernel's part in a run.
struct KernelProfile {
  std::string kind;
  std::vector<std::string> nodes;  // Those that it computes, the dominant one first.
  SourceFrame location;            // Of the first.
  // These are means over the runs, and count each of its launches in a loop.
  double seconds = 0;
  int64_t flops = 0;
  int64_t bytes = 0;  // Of its operands and its result.
  int64_t launches = 0;
};

}  // namespace sluice
