#pragma once

#include <cstdint>

namespace sluice {

enum class Device : uint8_t { kCpu, kCuda };

}  // namespace sluice
