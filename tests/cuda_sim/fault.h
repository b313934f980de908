#pragma once

#include <cuda.h>

#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>

namespace cuda_sim {

// A misuse of the device, with the code that a real driver has for it.
struct Fault : std::runtime_error {
  Fault(CUresult code, const std::string& message) : std::runtime_error(message), code(code) {}
  CUresult code;
};

struct Hex {
  uint64_t value;
  friend std::ostream& operator<<(std::ostream& out, Hex hex) {
    return out << "0x" << std::hex << hex.value << std::dec;
  }
};

template <typename... Parts>
std::string Join(const Parts&... parts) {
  std::ostringstream out;
  ((out << parts), ...);
  return out.str();
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Fail(CUresult code, const Parts&... parts) {
  throw Fault(code, Join(parts...));
}

// Fails with CUDA_ERROR_INVALID_VALUE unless `holds`.
template <typename... Parts>
void Require(bool holds, const Parts&... parts) {
  if (!holds) Fail(CUDA_ERROR_INVALID_VALUE, parts...);
}

}  // namespace cuda_sim
