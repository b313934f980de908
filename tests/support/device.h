#pragma once

#include <cstdlib>
#include <string_view>

#include "runtime/session/session.h"

namespace sluice {

// A processor whose code runs on any machine of this architecture.
#ifdef __x86_64__
inline constexpr const char* kBaselineCpu = "x86_64";
#else
inline constexpr const char* kBaselineCpu = "aarch64";
#endif

// Tests of generated code run on a GPU if `DEVICE` is `cuda` in their environment.
inline Device DeviceUnderTest(Engine engine = Engine::kCompiled) {
  const char* name = std::getenv("DEVICE");
  const bool is_cuda = name != nullptr && std::string_view(name) == "cuda";
  return is_cuda && engine == Engine::kCompiled ? Device::kCuda : Device::kCpu;
}

}  // namespace sluice
