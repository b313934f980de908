#pragma once

namespace sluice {

// The processors that this thread may run on, or fewer if its container's quota allows fewer.
int AvailableProcessors();

// The least quota among the process's control groups and those above them, in processors and
// rounded up. Zero if there is none. `root` is the folder that holds `proc` and `sys`.
int ProcessorQuota(const char* root = "");

}  // namespace sluice
