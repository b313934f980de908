// From compute capability 9.0, a kernel of a graph may be launched while those that it depends on
// still run, and wait for them itself. That hides most of the time between small kernels.

#pragma once

#include <string>

namespace sluice::cuda {

inline constexpr int kEarlyLaunchCapability = 9;

// The same kernel, but it first waits for those before it, and then lets the next be launched. PTX
// is compiled for any GPU, so this is done when it is loaded.
std::string ForEarlyLaunch(std::string ptx);

}  // namespace sluice::cuda
