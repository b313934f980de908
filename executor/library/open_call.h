#pragma once

#include "executor/library/instance.h"

namespace sluice::support {

// Each has an entry for every port.
struct OpenArguments {
  void* const* buffers;
  size_t* const*
      shapes;  // Those of the inputs are read. Those of the outputs are written, if not null.
  const size_t* capacities;
};

// Checks the arguments, and runs the stages of a function with open sizes, each by the first
// variant whose guards hold.
Status CallOpen(Instance& instance, const Function& function, const OpenArguments& arguments,
                int64_t& failed_check);

}  // namespace sluice::support
