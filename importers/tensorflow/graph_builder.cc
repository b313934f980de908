#include "importers/tensorflow/graph_builder.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "frontend/basic_ops.h"
#include "frontend/name_lookup.h"
#include "frontend/node_store.h"
#include "importers/tensorflow/body_builder.h"
#include "importers/tensorflow/input_ops.h"
#include "importers/tensorflow/likely_outputs.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/restoration.h"
#include "ops/data/data_ops.h"

namespace sluice::tensorflow {
namespace {

// TensorFlow puts a variable's initialiser right after it, and groups them all in a `NoOp`.
std::map<std::string, std::string> FindInitializers(const Flow& flow) {
  std::map<std::string, std::string> initializers;
  std::map<int, std::string> ungrouped;
  for (int i = 0; i < std::ssize(flow.graph.nodes); ++i) {
    const NodeRecord& node = flow.graph.nodes[i];
    const NodeLinks& links = flow.links.of_node[i];
    if ((node.op == "Assign" || node.op == "AssignVariableOp") && !node.defect &&
        !links.inputs.empty()) {
      const NodeRecord& target = flow.graph.nodes[links.inputs[0].node];
      if (IsVariable(target) && initializers.emplace(IdentityOfVariable(target), node.name).second)
        ungrouped[i] = IdentityOfVariable(target);
    }
    if (node.op != "NoOp") continue;
    for (const Link& control : links.controls) {
      if (const auto member = ungrouped.extract(control.node))
        initializers[member.mapped()] = node.name;
    }
  }
  return initializers;
}

std::vector<Value> GuessOutputs(const Flow& flow, const BodyBuilder& builder) {
  std::vector<Value> values;
  for (const int i : LikelyOutputs(flow.graph, flow.links)) {
    const Emitted* emitted = builder.AtTopLevel(i);
    if (emitted == nullptr || data::GivesHandle(*emitted->node)) continue;
    for (const Wire& output : emitted->outputs) {
      if (!output.is_handle()) values.push_back(output.value);
      // The rest is for training, or says which input was live.
      const std::string& op = flow.graph.nodes[i].op;
      if (op.starts_with("FusedBatchNorm") || op.ends_with("Merge")) break;
    }
  }
  return values;
}

// A key whose tensor cannot be had gets a node that says why, if it is ever used.
sluice::Signature::Port PortFor(const std::string& key, const std::string& tensor,
                                const std::string& file, NodeStore& store) {
  try {
    if (tensor.empty())
      Fail("unsupported-dtype", "the signature's `%s` is a sparse or composite tensor", key);
    return {key, FindValue(store, tensor, "use the signature's")};
  } catch (const Error& error) {
    Node node = Forwarding({});
    node.name = absl::StrCat("key~", store.size(), "/", key);
    node.attributes.Set(kSignatureKeyAttr, key);
    node.types = {{}};
    node.site = DefinitionSite::Recorded({{.file = file}});
    node.defect = std::make_shared<Diagnostic>(error.diagnostics().front());
    return {key, {&store.Insert(std::move(node)), 0}};
  }
}

void AddSignatures(const ModelRecord& model, NodeStore& store) {
  for (const auto& [name, record] : model.signatures) {
    sluice::Signature signature = {.name = name};
    for (const auto& [key, tensor] : record.inputs)
      signature.inputs.push_back(PortFor(key, tensor, model.graph.file, store));
    for (const auto& [key, tensor] : record.outputs)
      signature.outputs.push_back(PortFor(key, tensor, model.graph.file, store));
    store.AddSignature(std::move(signature));
  }
}

}  // namespace

Graph BuildGraph(const ModelRecord& model, const std::optional<std::filesystem::path>& checkpoint) {
  Library library(model);
  VariableFacts facts = {.initializers = FindInitializers(library.top_level())};
  if (checkpoint) facts.values = RestoreVariables(library, *checkpoint);
  Emitter emitter(model.graph);
  OpEmitter ops(emitter, model, facts);
  Workshop workshop = {library, emitter, ops};
  BodyBuilder builder(workshop, library.top_level(), "");
  builder.BuildTopLevel();

  Graph& graph = emitter.graph();
  AddSignatures(model, NodeStore::Of(graph));
  graph.set_outputs(GuessOutputs(library.top_level(), builder));
  return graph;
}

std::vector<std::string> SupportedOpNames() {
  std::vector<std::string> names = TensorFlowOpNames();
  std::erase_if(names, [](const std::string& name) { return name.starts_with('_'); });
  std::ranges::copy(StateOpNames(), std::back_inserter(names));
  std::ranges::copy(TableOpNames(), std::back_inserter(names));
  std::ranges::copy(FlowOpNames(), std::back_inserter(names));
  std::ranges::copy(InputOpNames(), std::back_inserter(names));
  std::ranges::sort(names);
  return names;
}

}  // namespace sluice::tensorflow
