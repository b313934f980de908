#pragma once

#include <cstdint>
#include <string>

namespace sluice {

enum class Device : uint8_t { kCpu, kCuda };

// As `--device` takes it.
inline std::string ToString(Device device) { return device == Device::kCuda ? "cuda" : "cpu"; }

// What a back end may round the operands of f32 matmuls and convolutions to.
enum class Rounding : uint8_t { kNone, kTf32, kBf16 };

inline Rounding RoundingFor(bool allows_tf32, bool allows_bf16) {
  if (allows_bf16) return Rounding::kBf16;
  return allows_tf32 ? Rounding::kTf32 : Rounding::kNone;
}

}  // namespace sluice
