#pragma once

#include <cstdint>

namespace sluice {

// How often any thread of this process has asked the C library for memory, `new` included.
int64_t AllocationsSoFar();

}  // namespace sluice
