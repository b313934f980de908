#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "core/diagnostics/diagnostic.h"

namespace sluice {

// The source frames behind a return address of this process, inlined ones included, innermost
// first. Code that was built without line tables gives none.
std::vector<SourceFrame> Symbolize(void* return_address);

// Whether a source file still is what the code on a call stack was compiled from. Clang's line
// tables have its checksum; without one, it must not be newer than that code.
bool WasCompiledFrom(std::span<void* const> return_addresses, const std::filesystem::path& source,
                     std::string_view contents);

}  // namespace sluice
