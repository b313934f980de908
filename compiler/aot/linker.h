// LLD and LLVM's object tools, in this process. They work on files, in a temporary folder.

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::aot {

// One object file of these and the support code, in which only `exports` are global.
std::string LinkObject(const std::vector<std::string_view>& objects,
                       const std::vector<std::string>& exports, bool is_x86);

// Of such an object. It needs only libc, libm and pthreads, none of which is needed to link it.
std::string LinkShared(std::string_view object, const std::string& soname, bool is_x86);

std::string MakeArchive(std::string_view object, const std::string& member_name);

}  // namespace sluice::aot
