#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace cuda_sim {

inline constexpr uint32_t kTf32Bits = ~uint32_t{0x1FFF};

// A tie goes away from zero.
inline float NearestTf32(float value) {
  if (!std::isfinite(value)) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & kTf32Bits);
}

struct BFloat {
  BFloat(float value) {
    const auto whole = std::bit_cast<uint32_t>(value);
    bits = std::isnan(value) ? 0x7FFF : (whole + 0x7FFF + (whole >> 16 & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

  uint16_t bits;
};

}  // namespace cuda_sim
