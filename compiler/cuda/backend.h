#pragma once

#include "compiler/codegen/backend.h"
#include "core/device.h"

namespace sluice::cuda {

// Its code is a segment with a `schedule`, which holds the kernels as PTX.
std::unique_ptr<codegen::Backend> MakeBackend(Rounding rounding);

}  // namespace sluice::cuda
