// LLD and LLVM's object tools, in this process. They work on files, in a temporary folder.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/aot/description.h"

namespace sluice::aot {

// One object file of these and the support code, in which only `exports` are global.
std::string LinkObject(const std::vector<std::string_view>& objects,
                       const std::vector<std::string>& exports, const LibraryDescription& library);

// Of such an object. It needs libc, libm and pthreads, and for a GPU the C++ standard library. None
// of those is needed to link it.
std::string LinkShared(std::string_view object, const std::string& soname,
                       const LibraryDescription& library);

std::string MakeArchive(std::string_view object, const std::string& member_name);

}  // namespace sluice::aot
