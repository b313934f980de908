#include "api/load.h"

#include "core/error.h"

namespace sluice {

absl::StatusOr<Graph> Load(const std::filesystem::path& path) {
  return CatchErrors([&]() -> absl::StatusOr<Graph> {
    Fail("bad-model", "`%s` is in no format that Sluice reads", path.string());
  });
}

}  // namespace sluice
