#pragma once

#include <cstdint>

namespace sluice {

// How two elements become one. Only a scatter takes the first.
enum class Combine : uint8_t { kReplace, kAdd, kMul, kMax, kMin };

}  // namespace sluice
