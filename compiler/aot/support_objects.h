// The object files of the support code, which the compiler carries.

#pragma once

#include <string_view>

namespace sluice::aot {

std::string_view SupportObject(bool is_x86);
// What a library for a GPU needs besides that. It is for this machine's architecture.
std::string_view GpuSupportObject();

}  // namespace sluice::aot
