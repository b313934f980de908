#include "api/load.h"

#include "api/model_reader.h"
#include "core/diagnostics/error.h"
#include "core/io/model_folder.h"
#include "frontend/node_store.h"
#include "runtime/train/variable_matching.h"

namespace sluice {
namespace {

template <typename Source>
absl::StatusOr<Graph> LoadFrom(const Source& source, const LoadOptions& options) {
  return CatchErrors([&] {
    // Sluice's own checkpoints go by the names of nodes, so they fit a model of any format.
    const bool restores = options.checkpoint && IsSafetensorsCheckpoint(*options.checkpoint);
    Graph graph = ReadModel(
        source, {restores ? std::nullopt : options.checkpoint, options.tags, options.data});
    if (restores) graph = train::StartingFrom(graph, *options.checkpoint, options.warnings);
    if (options.signature) NodeStore::Of(graph).UseSignature(*options.signature);
    return graph;
  });
}

}  // namespace

absl::StatusOr<Graph> Load(const std::filesystem::path& path, const LoadOptions& options) {
  return LoadFrom(path, options);
}

absl::StatusOr<Graph> LoadFromMemory(std::string_view contents, const LoadOptions& options) {
  return LoadFrom(InputFile(kInMemory, contents), options);
}

}  // namespace sluice
