#pragma once

#include "core/io/checkpoint_fit.h"
#include "core/io/safetensors.h"

namespace sluice {

// `ReadSafetensors`, but it throws, and with `foreign` it lists there the tensors of types that
// Sluice lacks, which are then no error.
Safetensors ReadSafetensorsOrThrow(const std::filesystem::path& path,
                                   std::map<std::string, StoredTensor>* foreign);

}  // namespace sluice
