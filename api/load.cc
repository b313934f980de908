#include "api/load.h"

#include "core/error.h"
#include "importers/mapped_file.h"
#include "importers/model_format.h"
#include "importers/onnx/graph_builder.h"
#include "importers/onnx/model_proto.h"
#include "importers/tensorflow/graph_builder.h"
#include "importers/tensorflow/graph_def.h"

namespace sluice {

absl::StatusOr<Graph> Load(const std::filesystem::path& path) {
  return CatchErrors([&]() -> absl::StatusOr<Graph> {
    if (std::error_code ignored; is_directory(path, ignored)) RefuseFolder(path);
    const MappedFile file(path);
    const ModelFormat format = IdentifyModel(file.bytes(), path);
    if (format == ModelFormat::kBinaryOnnx || format == ModelFormat::kTextOnnx) {
      const auto read =
          format == ModelFormat::kTextOnnx ? onnx::ReadTextModel : onnx::ReadBinaryModel;
      return onnx::BuildGraph(read(file.bytes(), path));
    }
    const bool is_text = format == ModelFormat::kTextGraphDef;
    const auto read = is_text ? tensorflow::ReadTextGraphDef : tensorflow::ReadBinaryGraphDef;
    return tensorflow::BuildGraph(read(file.bytes(), path.string()));
  });
}

}  // namespace sluice
