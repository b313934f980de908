#pragma once

#include <string>
#include <string_view>

#include "core/io/temporary.h"

namespace sluice::aot {

// A private folder under TMPDIR, which is removed with all that is in it. Throws `Error`.
class TemporaryFolder {
 public:
  TemporaryFolder();

  std::string PathOf(std::string_view name) const { return folder_.path() / name; }
  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const;

 private:
  Temporary folder_;
};

}  // namespace sluice::aot
