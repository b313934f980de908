#include "api/model_reader.h"

#include "core/diagnostics/error.h"
#include "core/io/input_file.h"
#include "core/io/model_folder.h"
#include "core/limits.h"
#include "frontend/node_store.h"
#include "frontend/saved/graph_file.h"
#include "importers/model_format.h"
#include "importers/onnx/graph_builder.h"
#include "importers/onnx/model_proto.h"
#include "importers/tensorflow/graph_builder.h"
#include "importers/tensorflow/graph_def.h"

namespace sluice {
namespace {

// Enough to tell the format.
constexpr size_t kSampleBytes = size_t{1} << 16U;

void RefuseTags(const std::filesystem::path& model, const ReadOptions& options) {
  if (!options.tags.empty())
    Fail("invalid-argument", "`%s` is not a SavedModel, so it has no tags", model.string());
}

void RefuseCheckpoint(const std::filesystem::path& model, const ReadOptions& options) {
  if (!options.checkpoint) return;
  throw Error(Diagnostic{
      .code = "invalid-argument",
      .message =
          absl::StrFormat("`%s` is not a safetensors file or a folder of Sluice's checkpoints",
                          options.checkpoint->string()),
      .notes = {"`" + model.string() +
                "` is not TensorFlow's, so it takes no checkpoint of another kind"}});
}

void UseDefaultSignature(const Graph& graph) {
  const std::vector<Signature> signatures = graph.signatures();
  for (const Signature& signature : signatures) {
    if (signatures.size() == 1 || signature.name == "serving_default")
      NodeStore::Of(graph).UseSignature(signature.name);
  }
}

Graph LoadOwn(const InputFile& file, const ReadOptions& options) {
  RefuseTags(file.path(), options);
  RefuseCheckpoint(file.path(), options);
  Graph graph = saved::ReadGraph(file, options.data);
  if (graph.signature() == nullptr && graph.outputs().empty()) UseDefaultSignature(graph);
  return graph;
}

// Only a binary GraphDef is parsed in pieces, so no other file of this size is worth reading.
void RefuseIfTooLarge(const InputFile& file) {
  if (file.size() <= limits::kMessageBytes.most) return;
  const ModelFormat format = IdentifyModel(file.Start(kSampleBytes), file.path());
  if (format.kind != ModelKind::kGraphDef || format.is_text)
    limits::kMessageBytes.Refuse("a protobuf message in `" + file.path().string() + "` takes");
}

Graph Import(const InputFile& source, const ReadOptions& options) {
  RefuseIfTooLarge(source);
  const std::filesystem::path& model = source.path();
  const FileContents file(source);
  const ModelFormat format = IdentifyModel(file.bytes(), model);
  if (format.kind != ModelKind::kSavedModel) RefuseTags(model, options);
  if (format.kind == ModelKind::kOnnx) {
    RefuseCheckpoint(model, options);
    const auto read = format.is_text ? onnx::ReadTextModel : onnx::ReadBinaryModel;
    return onnx::BuildGraph(read(file.bytes(), model));
  }
  std::optional<std::filesystem::path> checkpoint = options.checkpoint;
  if (!checkpoint && format.kind == ModelKind::kSavedModel && model != kInMemory) {
    const std::filesystem::path index = model.parent_path() / "variables/variables.index";
    if (std::error_code ignored; exists(index, ignored)) {
      const ModelFolder folder(model);
      folder.Require(index.parent_path());
      folder.Require(index);
      checkpoint = index;
    }
  }
  Graph graph = tensorflow::BuildGraph(
      tensorflow::ReadModel(file.bytes(), model, format, options.tags), checkpoint);
  UseDefaultSignature(graph);
  return graph;
}

}  // namespace

Graph ReadModel(const std::filesystem::path& path, const ReadOptions& options) {
  return ReadModel(InputFile(ModelFileOf(path)), options);
}

Graph ReadModel(const InputFile& file, const ReadOptions& options) {
  return saved::IsGraphFile(file.Start(kSampleBytes)) ? LoadOwn(file, options)
                                                      : Import(file, options);
}

}  // namespace sluice
