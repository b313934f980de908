#include "api/load.h"

#include "api/model_reader.h"
#include "core/error.h"
#include "frontend/node_store.h"
#include "runtime/train/variable_matching.h"

namespace sluice {

absl::StatusOr<Graph> Load(const std::filesystem::path& path, const LoadOptions& options) {
  return CatchErrors([&]() -> absl::StatusOr<Graph> {
    // Sluice's own checkpoints go by the names of nodes, so they fit a model of any format.
    const bool restores = options.checkpoint && IsSafetensorsCheckpoint(*options.checkpoint);
    Graph graph =
        ReadModel(path, {restores ? std::nullopt : options.checkpoint, options.tags, options.data});
    if (restores) graph = train::StartingFrom(graph, *options.checkpoint, options.warnings);
    if (options.signature) NodeStore::Of(graph).UseSignature(*options.signature);
    return graph;
  });
}

}  // namespace sluice
