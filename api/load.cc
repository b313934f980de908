#include "api/load.h"

#include "core/error.h"
#include "importers/mapped_file.h"
#include "importers/model_format.h"
#include "importers/tensorflow/graph_builder.h"
#include "importers/tensorflow/graph_def.h"

namespace sluice {

absl::StatusOr<Graph> Load(const std::filesystem::path& path) {
  return CatchErrors([&]() -> absl::StatusOr<Graph> {
    if (std::error_code ignored; is_directory(path, ignored)) RefuseFolder(path);
    const MappedFile file(path);
    const bool is_text = IdentifyModel(file.bytes(), path) == ModelFormat::kTextGraphDef;
    const auto read = is_text ? tensorflow::ReadTextGraphDef : tensorflow::ReadBinaryGraphDef;
    return tensorflow::BuildGraph(read(file.bytes(), path.string()));
  });
}

}  // namespace sluice
