#include "api/load.h"

#include "core/error.h"
#include "core/io/mapped_file.h"
#include "frontend/node_store.h"
#include "importers/model_format.h"
#include "importers/onnx/graph_builder.h"
#include "importers/onnx/model_proto.h"
#include "importers/tensorflow/graph_builder.h"
#include "importers/tensorflow/graph_def.h"

namespace sluice {
namespace {

void ChooseSignature(const Graph& graph, const std::optional<std::string>& wanted) {
  if (wanted) return graph.store().UseSignature(*wanted);
  const std::vector<Signature> signatures = graph.signatures();
  for (const Signature& signature : signatures) {
    if (signatures.size() == 1 || signature.name == "serving_default")
      graph.store().UseSignature(signature.name);
  }
}

}  // namespace

absl::StatusOr<Graph> Load(const std::filesystem::path& path, const LoadOptions& options) {
  return CatchErrors([&]() -> absl::StatusOr<Graph> {
    const std::filesystem::path model = ModelFileOf(path);
    const MappedFile file(model);
    const ModelFormat format = IdentifyModel(file.bytes(), model);
    if (format.kind != ModelKind::kSavedModel && !options.tags.empty())
      Fail("invalid-argument", "`%s` is not a SavedModel, so it has no tags", path.string());
    if (format.kind == ModelKind::kOnnx) {
      if (options.checkpoint || options.signature) {
        Fail("invalid-argument", "`%s` is an ONNX model, which takes no checkpoint or signature",
             path.string());
      }
      const auto read = format.is_text ? onnx::ReadTextModel : onnx::ReadBinaryModel;
      return onnx::BuildGraph(read(file.bytes(), model));
    }
    std::optional<std::filesystem::path> checkpoint = options.checkpoint;
    if (!checkpoint && format.kind == ModelKind::kSavedModel) {
      const std::filesystem::path index = model.parent_path() / "variables/variables.index";
      if (std::error_code ignored; exists(index, ignored)) checkpoint = index;
    }
    Graph graph = tensorflow::BuildGraph(
        tensorflow::ReadModel(file.bytes(), model, format, options.tags), checkpoint);
    ChooseSignature(graph, options.signature);
    return graph;
  });
}

}  // namespace sluice
