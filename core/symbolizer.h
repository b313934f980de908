#pragma once

#include <span>
#include <vector>

#include "core/diagnostic.h"

namespace sluice {

// The source frames behind return addresses of this process, inlined ones included, innermost
// first. Code that was built without line tables gives none.
std::vector<SourceFrame> Symbolize(std::span<void* const> return_addresses);

}  // namespace sluice
