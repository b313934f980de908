// A library's description is JSON, in a section of its own.

#pragma once

#include <string>
#include <string_view>

#include "compiler/aot/description.h"
#include "core/tensor.h"

namespace sluice::aot {

inline constexpr const char* kDescriptionSection = ".sluice.description";
// After the library's name: the function through which tools call any other. It takes the arguments
// of the support code's `SluiceCall`, less the first, and the description's version covers it.
inline constexpr const char* kCallSuffix = "_sluice_call";
// The same with those of `SluiceCallOpen`, for a function with open sizes.
inline constexpr const char* kOpenCallSuffix = "_sluice_call_open";

std::string Encode(const LibraryDescription& description);
// Throws unless it is sound and of a version that is known. `file` is for the message.
LibraryDescription Decode(std::string_view text, const std::string& file);

// See `Binding::digest`.
std::string DigestOf(const Tensor& value);

}  // namespace sluice::aot
