#include "importers/tensorflow/graph_def.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "core/io/input_file.h"
#include "core/io/model_folder.h"
#include "core/io/wire_format.h"
#include "importers/common/protobuf_parsing.h"
#include "importers/tensorflow/function_def.h"
#include "importers/tensorflow/node_def.h"

namespace sluice::tensorflow {
namespace {

using schema::MetaGraphDef;

bool IsInLibrary(const std::string& file) {
  return file.starts_with('<') || file.find("tensorflow/python/") != std::string::npos ||
         file.find("tensorflow/core/") != std::string::npos ||
         file.find("keras/src/") != std::string::npos;
}

void ReadTraces(const schema::DebugInfo& info, Traces& traces) {
  std::map<uint64_t, const schema::DebugInfo::Frame*> frames;
  for (const auto& entry : info.frames_by_id()) frames[entry.key()] = &entry.value();
  const auto add = [&](const std::string& key, const schema::DebugInfo::Trace& trace) {
    std::vector<SourceFrame> own;
    const auto add_frame = [&](const schema::DebugInfo::Frame& frame) {
      if (frame.file_index() < 0 || frame.file_index() >= info.files_size()) return;
      const std::string& file = info.files(frame.file_index());
      if (!IsInLibrary(file)) own.push_back({frame.func(), file, frame.line()});
    };
    std::ranges::for_each(trace.file_line_cols(), add_frame);
    for (const uint64_t id : trace.frame_id()) {
      if (frames.contains(id)) add_frame(*frames.at(id));
    }
    if (!own.empty()) traces[key] = {own.rbegin(), own.rend()};
  };
  for (const auto& entry : info.traces()) add(entry.key(), entry.value());
  std::map<uint64_t, const schema::DebugInfo::Trace*> numbered;
  for (const auto& entry : info.traces_by_id()) numbered[entry.key()] = &entry.value();
  for (const auto& entry : info.name_to_trace_id()) {
    if (numbered.contains(entry.value())) add(entry.key(), *numbered.at(entry.value()));
  }
}

void ReadGraph(const schema::GraphDef& graph, ModelRecord& model) {
  for (const schema::NodeDef& node : graph.node()) model.graph.nodes.push_back(ReadNodeDef(node));
  model.producer = graph.versions().producer();
  OutputsOfFunctions outputs;
  for (const schema::Function& function : graph.library().function()) {
    std::vector<std::string>& names = outputs[function.signature().name()];
    for (const auto& result : function.signature().output_arg()) names.push_back(result.name());
  }
  for (const schema::Function& function : graph.library().function())
    model.functions[function.signature().name()] =
        ReadFunction(function, outputs, model.graph.file);
  ReadTraces(graph.debug_info(), model.traces);
}

[[noreturn]] void FailAsDamaged(const GraphRecord& graph, bool is_truncated) {
  const std::string place = graph.nodes.empty()
                                ? "before any whole node"
                                : "after the node `" + graph.nodes.back().name + "`";
  throw Error(Diagnostic{
      .code = "invalid-file",
      .message = absl::StrFormat("`%s` is not a whole GraphDef: it %s %s", graph.file,
                                 is_truncated ? "breaks off" : "cannot be decoded", place),
      .help = is_truncated ? "a download or a copy may have stopped early" : ""});
}

// Weights go from the file straight into their tensors.
std::optional<NodeRecord> ReadBinaryNode(std::string_view bytes, const std::string& file,
                                         schema::NodeDef& node) {
  static constexpr auto kPathToContents = std::to_array<uint64_t>(
      {schema::NodeDef::kAttrFieldNumber, schema::NodeDef::Entry::kValueFieldNumber,
       schema::AttrValue::kTensorFieldNumber, schema::TensorValue::kTensorContentFieldNumber});
  constexpr size_t kLargeNode = 4096;
  std::vector<std::string_view> contents;
  const std::optional<std::string> rest =
      bytes.size() >= kLargeNode ? TakeOutFields(bytes, kPathToContents, contents) : std::nullopt;
  if (!rest) contents.clear();
  if (!ParseBinary(rest ? *rest : bytes, file, node)) return std::nullopt;
  return ReadNodeDef(node, contents);
}

void ReadBinaryGraph(std::string_view bytes, ModelRecord& model) {
  CheckNodeCount(bytes, model.graph.file, *schema::GraphDef::descriptor());
  WireReader reader(bytes);
  schema::NodeDef node;
  schema::GraphDef rest;
  while (const std::optional<WireField> field = reader.Next()) {
    if (reader.state() != WireReader::State::kSound) break;
    const auto parse = [&](google::protobuf::Message& message) {
      if (!field->is_delimited || !ParseBinary(field->payload, model.graph.file, message))
        FailAsDamaged(model.graph, /*is_truncated=*/false);
    };
    if (field->number == schema::GraphDef::kNodeFieldNumber) {
      std::optional<NodeRecord> record =
          field->is_delimited ? ReadBinaryNode(field->payload, model.graph.file, node)
                              : std::nullopt;
      if (!record) FailAsDamaged(model.graph, /*is_truncated=*/false);
      model.graph.nodes.push_back(std::move(record).value());
    } else if (field->number == schema::GraphDef::kVersionsFieldNumber) {
      parse(*rest.mutable_versions());
    } else if (field->number == schema::GraphDef::kLibraryFieldNumber) {
      schema::FunctionLibrary more;
      parse(more);
      rest.mutable_library()->MergeFrom(more);
    } else if (field->number == schema::GraphDef::kDebugInfoFieldNumber) {
      parse(*rest.mutable_debug_info());
    }
  }
  if (reader.state() != WireReader::State::kSound)
    FailAsDamaged(model.graph, reader.state() == WireReader::State::kTruncated);
  ReadGraph(rest, model);
}

std::vector<std::string_view> FieldsNumbered(uint64_t number, std::string_view message) {
  std::vector<std::string_view> payloads;
  WireReader reader(message);
  while (const std::optional<WireField> field = reader.Next()) {
    if (field->number == number && field->is_delimited) payloads.push_back(field->payload);
  }
  return payloads;
}

// A SavedModel's objects may share a name. The constant that its saver writes to checkpoints lists
// the same objects, each with attributes (field 2) that have a kind (1) and a distinct name (2).
std::map<int, std::string> DistinctVariableNames(const schema::GraphDef& graph) {
  std::map<int, std::string> names;
  for (const schema::NodeDef& node : graph.node()) {
    for (const schema::NodeDef::Entry& entry : node.attr()) {
      if (entry.value().tensor().string_val_size() != 1) continue;
      int number = 0;
      for (const std::string_view object :
           FieldsNumbered(1, entry.value().tensor().string_val(0))) {
        for (const std::string_view attribute : FieldsNumbered(2, object)) {
          const std::vector<std::string_view> name = FieldsNumbered(2, attribute);
          if (name.size() == 1 &&
              std::ranges::count(FieldsNumbered(1, attribute), "VARIABLE_VALUE") > 0)
            names[number] = name[0];
        }
        ++number;
      }
    }
  }
  return names;
}

std::optional<std::set<std::string>> TrainableVariables(const MetaGraphDef& meta) {
  std::optional<std::set<std::string>> names;
  for (const auto& collection : meta.collection_def()) {
    if (collection.key() != "variables" && collection.key() != "trainable_variables") continue;
    if (!names) names.emplace();
    for (const std::string& bytes : collection.value().bytes_list().value()) {
      schema::VariableDef variable;
      if (collection.key() == "variables" || !variable.ParseFromString(bytes)) continue;
      names->insert(variable.variable_name().substr(0, variable.variable_name().rfind(':')));
    }
  }
  const std::map<int, std::string> distinct = DistinctVariableNames(meta.graph_def());
  for (int i = 0; i < meta.object_graph_def().nodes_size(); ++i) {
    if (!names) names.emplace();
    const auto& variable = meta.object_graph_def().nodes(i).variable();
    if (variable.trainable())
      names->insert(distinct.contains(i) ? distinct.at(i) : variable.name());
  }
  return names;
}

// The files in a SavedModel's folder `assets`, by the nodes that would be fed their paths.
std::map<std::string, std::string> AssetsOf(const MetaGraphDef& meta) {
  std::map<std::string, std::string> assets;
  const auto add = [&](const MetaGraphDef::Asset& asset) {
    const std::string& tensor = asset.tensor_info().name();
    assets[tensor.substr(0, tensor.rfind(':'))] = "assets/" + asset.filename();
  };
  std::ranges::for_each(meta.asset_file_def(), add);
  for (const auto& collection : meta.collection_def()) {
    if (collection.key() != "saved_model_assets") continue;
    for (const auto& any : collection.value().any_list().value()) {
      if (MetaGraphDef::Asset asset; asset.ParseFromString(any.value())) add(asset);
    }
  }
  return assets;
}

// Those nodes become constants. So do the reads of the variable that TensorFlow 2 keeps a path in.
void BindAssets(std::map<std::string, std::string> paths, GraphRecord& graph) {
  std::map<std::string, std::string> in_variables;
  for (NodeRecord& node : graph.nodes) {
    if (node.op != "AssignVariableOp" || node.inputs.size() != 2 || !paths.contains(node.inputs[1]))
      continue;
    in_variables[node.inputs[0]] = paths.at(node.inputs[1]);
    node = {.name = node.name, .op = "NoOp"};
  }
  for (NodeRecord& node : graph.nodes) {
    if (node.op == "ReadVariableOp" && !node.inputs.empty() &&
        in_variables.contains(node.inputs[0]))
      paths[node.name] = in_variables.at(node.inputs[0]);
    if (!paths.contains(node.name)) continue;
    node = {.name = node.name,
            .op = "Const",
            .attributes = {{"value", Tensor::String(paths.at(node.name))}},
            .types = {{"dtype", {ReadType(schema::DT_STRING)}}}};
  }
}

void ReadMetaGraph(const MetaGraphDef& meta, ModelRecord& model) {
  ReadGraph(meta.graph_def(), model);
  BindAssets(AssetsOf(meta), model.graph);
  model.restore_op = meta.saver_def().restore_op_name();
  model.trainable = TrainableVariables(meta);
  for (const auto& entry : meta.signature_def()) {
    if (entry.key().starts_with("__saved_model_")) continue;  // These name ops, not tensors.
    SignatureRecord& signature = model.signatures[entry.key()];
    for (const auto& input : entry.value().inputs())
      signature.inputs[input.key()] = input.value().name();
    for (const auto& output : entry.value().outputs())
      signature.outputs[output.key()] = output.value().name();
  }
}

const MetaGraphDef& ChooseGraph(const schema::SavedModel& saved, const std::string& file,
                                const std::vector<std::string>& tags) {
  if (saved.meta_graphs().empty()) Fail("invalid-file", "the SavedModel `%s` has no graph", file);
  if (tags.empty() && saved.meta_graphs_size() == 1) return saved.meta_graphs(0);
  std::set wanted(tags.begin(), tags.end());
  if (wanted.empty()) wanted = {"serve"};
  std::vector<std::string> offered;
  for (const MetaGraphDef& meta : saved.meta_graphs()) {
    const auto& own = meta.meta_info_def().tags();
    if (std::set(own.begin(), own.end()) == wanted) return meta;
    offered.push_back(absl::StrJoin(own, ","));
  }
  throw Error(Diagnostic{
      .code = "unknown-name",
      .message = "`" + file + "` has no graph with the tags `" + absl::StrJoin(wanted, ",") + "`",
      .help = "it has `" + absl::StrJoin(offered, "` and `") + "`; choose with `--tags`"});
}

template <typename Message>
Message Parse(std::string_view bytes, const std::string& file, bool is_text, const char* kind) {
  Message message;
  if (is_text) {
    ParseText(bytes, file, kind, message);
  } else if (!ParseBinary(bytes, file, message)) {
    Fail("invalid-file", "`%s` starts like %s, but is cut short or damaged", file, kind);
  }
  return message;
}

// Damaged notes on where nodes came from are no reason not to run them.
void ReadDebugFolder(const std::filesystem::path& model, Traces& traces) {
  const std::filesystem::path path = model.parent_path() / "debug/saved_model_debug_info.pb";
  std::error_code ignored;
  if (!is_regular_file(path, ignored) || !ModelFolder(model).Holds(path)) return;
  schema::DebugInfo info;
  if (ParseBinary(FileContents(path).bytes(), path, info)) ReadTraces(info, traces);
}

}  // namespace

ModelRecord ReadModel(std::string_view bytes, const std::filesystem::path& path, ModelFormat format,
                      const std::vector<std::string>& tags) {
  ModelRecord model = {.graph = {.file = path}};
  if (format.kind == ModelKind::kSavedModel) {
    const auto saved = Parse<schema::SavedModel>(bytes, path, format.is_text, "a SavedModel");
    ReadMetaGraph(ChooseGraph(saved, path, tags), model);
    ReadDebugFolder(path, model.traces);
  } else if (format.kind == ModelKind::kMetaGraphDef) {
    ReadMetaGraph(Parse<MetaGraphDef>(bytes, path, format.is_text, "a MetaGraphDef"), model);
  } else if (format.is_text) {
    ReadGraph(Parse<schema::GraphDef>(bytes, path, format.is_text, "a GraphDef"), model);
  } else {
    ReadBinaryGraph(bytes, model);
  }
  return model;
}

}  // namespace sluice::tensorflow
