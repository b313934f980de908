#include "compiler/aot/temporary_folder.h"

#include <cstdlib>

#include "core/error.h"
#include "core/io/output_file.h"

namespace sluice::aot {

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = std::filesystem::absolute(parent) / "sluice-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    throw Error(Diagnostic{.code = "unwritable-file",
                           .message = "cannot make a temporary folder in `" + parent +
                                      "`: " + std::generic_category().message(errno),
                           .help = "set TMPDIR to a folder that can be written"});
  }
  path_ = path;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::Write(std::string_view name, std::string_view contents) const {
  OutputFile file(PathOf(name));
  file.Append(std::as_bytes(std::span(contents)));
  file.Commit();
  return PathOf(name);
}

}  // namespace sluice::aot
