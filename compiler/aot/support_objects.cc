#include "compiler/aot/support_objects.h"

#include <cstdint>
#include <span>

namespace sluice::aot {
namespace {

// NOLINTBEGIN(modernize-avoid-c-arrays): their lengths come from the files.
constexpr uint8_t kForX86[] = {
#include "executor/library/x86_64.inc"
};
constexpr uint8_t kForArm[] = {
#include "executor/library/aarch64.inc"
};
constexpr uint8_t kForGpu[] = {
#include "executor/library/cuda/host.inc"
};
// NOLINTEND(modernize-avoid-c-arrays)

std::string_view AsText(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::string_view SupportObject(bool is_x86) { return is_x86 ? AsText(kForX86) : AsText(kForArm); }

std::string_view GpuSupportObject() { return AsText(kForGpu); }

}  // namespace sluice::aot
