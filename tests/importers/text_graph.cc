#include "tests/importers/text_graph.h"

#include "tests/support/scratch.h"

namespace sluice {

absl::StatusOr<Graph> LoadContents(std::string_view contents) {
  const ScratchFolder folder;
  return Load(folder.Write("model", contents));
}

}  // namespace sluice
