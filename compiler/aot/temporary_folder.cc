#include "compiler/aot/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "core/diagnostics/error.h"

namespace sluice::aot {

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  if (!folder_.CreateFolder(std::filesystem::absolute(parent))) {
    throw Error(Diagnostic{.code = "unwritable-file",
                           .message = "cannot make a temporary folder in `" + parent +
                                      "`: " + std::generic_category().message(errno),
                           .help = "set TMPDIR to a folder that can be written"});
  }
}

// It need not survive a crash, so it is not synced.
std::string TemporaryFolder::Write(std::string_view name, std::string_view contents) const {
  std::string path = PathOf(name);
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  if (!file)
    Fail("unwritable-file", "cannot write `%s`: %s", path, std::generic_category().message(errno));
  return path;
}

}  // namespace sluice::aot
