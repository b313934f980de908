#pragma once

#include <string>
#include <string_view>

#include "compiler/aot/description.h"

namespace sluice::aot {

// For C99 and C++. It is ASCII, whatever the model's names are.
std::string WriteHeader(const LibraryDescription& library);

// Whether the text starts as such a header does.
bool IsGeneratedHeader(std::string_view text);

}  // namespace sluice::aot
