#pragma once

#include "compiler/codegen/backend.h"
#include "compiler/cpu/kernels/target.h"
#include "core/device.h"

namespace sluice::cpu {

// Its code is a module for each distinct kernel, and one for the step that calls them. With
// `profile`, the step reports the end of each launch to the host.
std::unique_ptr<codegen::Backend> MakeBackend(Target target, Rounding rounding, int threads,
                                              bool profile);

}  // namespace sluice::cpu
