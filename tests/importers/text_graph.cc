#include "tests/importers/text_graph.h"

#include "tests/support/scratch.h"

namespace sluice {

absl::StatusOr<Graph> LoadContents(std::string_view contents) {
  const ScratchFolder folder;
  return Load(folder.Write("model", contents));
}

absl::StatusOr<Fetched> Fetch(const absl::StatusOr<Graph>& graph, const std::string& name) {
  if (!graph.ok()) return graph.status();
  return Session(*graph, {.threads = 1, .engine = Engine::kReference}).Run({}, {name});
}

}  // namespace sluice
