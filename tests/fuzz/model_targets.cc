// The readers of models, each through to specialisation, and of TensorFlow's checkpoints.

#include <cstring>

#include "api/model_reader.h"
#include "core/diagnostics/error.h"
#include "core/io/checksum.h"
#include "frontend/saved/container.h"
#include "frontend/saved/graph_file.h"
#include "importers/onnx/schema.pb.h"
#include "importers/tensorflow/checkpoint.h"
#include "importers/tensorflow/sorted_table.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/model_seeds.h"
#include "tests/importers/node_text.h"
#include "tests/importers/sorted_tables.h"

namespace sluice::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxBlockBytes = 1 << 16;
constexpr size_t kMaxConvertedBytes = 3000;

void CopyOnce(const fs::path& from, const fs::path& to) {
  if (!exists(to)) copy(from, to);
}

void ReadAnyModel(std::string_view input, const ScratchFolder& folder) {
  if (!exists(folder / kWeightsFile)) folder.Write(kWeightsFile, std::string(64, '\1'));
  Exercise(ReadModel(folder.Write("model", input)));
}

Inputs OnnxTextSeeds() {
  Inputs seeds = OnnxSeeds();
  for (std::string& seed : seeds) {
    onnx::schema::ModelProto model;
    model.ParseFromString(seed);
    model.DiscardUnknownFields();
    seed = model.ShortDebugString();
  }
  return seeds;
}

void ReadMetaGraph(std::string_view input, const ScratchFolder& folder) {
  CopyOnce(kRecordedModels / "checkpoint", folder / "checkpoint");
  Exercise(ReadModel(folder.Write("model", input), {.checkpoint = folder / "checkpoint"}));
}

Inputs MetaGraphSeeds() { return {ContentsOf(kRecordedModels / "checkpoint/model.meta")}; }

void ReadSavedModel(std::string_view input, const ScratchFolder& folder) {
  CopyOnce(kRecordedModels / "saved_model/variables", folder / "variables");
  folder.Write("saved_model.pb", input);
  Exercise(ReadModel(folder.path()));
}

Inputs SavedModelSeeds() { return {ContentsOf(kRecordedModels / "saved_model/saved_model.pb")}; }

// An input is a whole index, or else the one block of an index, which then gets its checksum.
void ReadCheckpoint(std::string_view input, const ScratchFolder& folder) {
  for (const char* shard : {"model.data-00000-of-00002", "model.data-00001-of-00002"})
    CopyOnce(kRecordedModels / "checkpoint" / shard, folder / shard);
  folder.Write("model.index",
               input.ends_with(kTableMagic) ? std::string(input) : TableOfBlock(input));
  tensorflow::Checkpoint checkpoint(folder / "model");
  for (const auto& [key, entry] : checkpoint.entries()) {
    if (entry.type.dtype != DType::kUnknown) checkpoint.Read(key);
  }
}

Inputs CheckpointSeeds() {
  const std::string index = ContentsOf(kRecordedModels / "checkpoint/model.index");
  const TableRows rows = tensorflow::ReadSortedTable(index);
  return {index, BlockOf(rows, /*compressed=*/false), BlockOf(rows, /*compressed=*/true)};
}

// A description gets an envelope with true checksums, and blocks of the sizes that it asks for.
void ReadDescription(std::string_view input, const ScratchFolder& folder) {
  saved::ContainerWriter file;
  if (!file.description().ParseFromString(std::string(input)))
    Fail("invalid-file", "it is no description");
  const auto blocks = file.description().blocks();
  file.description().clear_blocks();
  for (const saved::schema::Block& block : blocks)
    file.AddBlock(Tensor::Zeros(kU8, {static_cast<int64_t>(block.size() % kMaxBlockBytes)}));
  file.Write(folder / "model");
  Exercise(ReadModel(folder / "model"));
}

Inputs DescriptionsOf(const std::vector<Graph>& graphs) {
  const ScratchFolder folder;
  Inputs seeds;
  for (const Graph& graph : graphs) {
    saved::WriteGraph(graph, folder / "model", {.with_sites = false});
    seeds.emplace_back(saved::ContainerReader(InputFile(folder / "model")).encoded_description());
  }
  return seeds;
}

Inputs RecordedSeeds() { return DescriptionsOf(RecordedGraphs()); }

// In a saved graph, a foreign op's inputs and attributes have not been through its importer.
Inputs ConvertedSeeds() {
  const ScratchFolder folder;
  folder.Write(kWeightsFile, std::string(64, '\1'));
  Inputs small = ControlFlowSeeds();
  std::erase_if(small, [](const std::string& model) { return model.size() > kMaxConvertedBytes; });
  std::vector<Graph> graphs;
  for (const Inputs& models : {GraphDefSeeds(), OnnxSeeds(), small}) {
    for (const std::string& model : models) graphs.push_back(ReadModel(folder.Write("in", model)));
  }
  return DescriptionsOf(graphs);
}

// The header gets the checksum of whatever it says is the description.
void ReadContainer(std::string_view input, const ScratchFolder& folder) {
  constexpr size_t kChecksumAt = 12;
  constexpr size_t kSizeAt = 16;
  constexpr size_t kDescriptionAt = 32;
  std::string file(input);
  if (file.size() >= kDescriptionAt) {
    uint64_t size = 0;
    std::memcpy(&size, &file[kSizeAt], sizeof size);
    const uint32_t checksum = Crc32c(input.substr(kDescriptionAt, size));
    std::memcpy(&file[kChecksumAt], &checksum, sizeof checksum);
  }
  Exercise(ReadModel(folder.Write("model", file)));
}

Inputs ContainerSeeds() {
  const ScratchFolder folder;
  Graph graph;
  graph.set_outputs(
      {graph.Constant(Tensor::Zeros(kF32, {70})), graph.Constant(Tensor::Zeros(kBool, {2, 130}))});
  graph.Placeholder("broken", kF32, {-2});
  saved::WriteGraph(graph, folder / "model", {});
  return {folder.Read("model")};
}

}  // namespace

std::vector<Target> ModelTargets() {
  return {{"graph_def", ReadAnyModel, GraphDefSeeds, true},
          {"graph_def_text", ReadAnyModel, GraphDefTextSeeds},
          {"graph_def_flow", ReadAnyModel, ControlFlowSeeds, true},
          {"meta_graph", ReadMetaGraph, MetaGraphSeeds, true},
          {"saved_model", ReadSavedModel, SavedModelSeeds, true},
          {"tensorflow_checkpoint", ReadCheckpoint, CheckpointSeeds},
          {"onnx", ReadAnyModel, OnnxSeeds, true},
          {"onnx_text", ReadAnyModel, OnnxTextSeeds},
          {"sluice_graph", ReadDescription, RecordedSeeds, true},
          {"sluice_converted", ReadDescription, ConvertedSeeds, true},
          {"sluice_container", ReadContainer, ContainerSeeds}};
}

}  // namespace sluice::fuzz
