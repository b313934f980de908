// LevelDB's table format, which a checkpoint's index has.
//
// LevelDB 1.23 itself crashes, even with `paranoid_checks`, on a block's size that wraps around,
// and on a row whose two sizes do. A row lies inside a block that may be compressed and has a true
// checksum, so a check that came before the library would have to be this same reader.

#pragma once

#include <map>
#include <string>
#include <string_view>

namespace sluice::tensorflow {

// Verifies the checksums. Its errors give only a reason, and leave naming the file to the caller.
std::map<std::string, std::string> ReadSortedTable(std::string_view file);

}  // namespace sluice::tensorflow
