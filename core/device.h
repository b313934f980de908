#pragma once

#include <cstdint>
#include <string>

namespace sluice {

enum class Device : uint8_t { kCpu, kCuda };

// As `--device` takes it.
inline std::string ToString(Device device) { return device == Device::kCuda ? "cuda" : "cpu"; }

}  // namespace sluice
