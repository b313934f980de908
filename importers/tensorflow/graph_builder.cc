#include "importers/tensorflow/graph_builder.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "frontend/name_lookup.h"
#include "importers/tensorflow/body_builder.h"
#include "importers/tensorflow/likely_outputs.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/restoration.h"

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
    if (emitted == nullptr) continue;
    for (const Wire& output : emitted->outputs) {
      if (!output.is_handle()) values.push_back(output.value);
      // The rest is for training, or says which input was live.
      const std::string& op = flow.graph.nodes[i].op;
      if (op.starts_with("FusedBatchNorm") || op.ends_with("Merge")) break;
    }
  }
  return values;
}

std::optional<std::string> ChooseSignature(const std::vector<std::string>& names,
                                           const std::optional<std::string>& wanted) {
  std::string name = wanted.value_or(names.size() == 1 ? names[0] : "serving_default");
  if (std::ranges::count(names, name) > 0) return name;
  if (!wanted) return std::nullopt;
  throw Error(Diagnostic{
      .code = "unknown-name",
      .message = "the model has no signature `" + name + "`",
      .help = names.empty() ? "it has none" : "it has `" + absl::StrJoin(names, "`, `") + "`"});
}

// A node for each key, as `FindValue` expects them. They are added only once all have been looked
// up, as a key hides a tensor of the same name.
void AddKeys(const SignatureRecord& signature, const std::string& file, Graph& graph) {
  std::vector<Node> keys;
  std::vector<Value> outputs;
  for (const bool is_input : {true, false}) {
    for (const auto& [key, tensor] : is_input ? signature.inputs : signature.outputs) {
      Node node = Forwarding({});
      try {
        if (tensor.empty())
          Fail("unsupported-dtype", "the signature's `%s` is a sparse or composite tensor", key);
        node = Forwarding({FindValue(graph.store(), tensor, "use the signature's")});
      } catch (const Error& error) {
        node.types = {{}};
        node.defect = std::make_shared<Diagnostic>(error.diagnostics().front());
      }
      node.name = (is_input ? "input:" : "output:") + key;
      node.site = DefinitionSite::Recorded({{.file = file}});
      keys.push_back(std::move(node));
    }
  }
  for (Node& key : keys) {
    const Node& node = graph.store().Insert(std::move(key));
    if (node.name.starts_with("output:"))
      outputs.push_back(node.defect ? Value(&node, 0) : node.inputs[0]);
  }
  graph.set_outputs(std::move(outputs));
}

}  // namespace

Graph BuildGraph(const ModelRecord& model, const std::optional<std::filesystem::path>& checkpoint,
                 const std::optional<std::string>& signature) {
  std::vector<std::string> signatures;
  for (const auto& [name, record] : model.signatures) signatures.push_back(name);
  const std::optional<std::string> chosen = ChooseSignature(signatures, signature);

  Library library(model);
  VariableFacts facts = {.initializers = FindInitializers(library.top_level())};
  if (checkpoint) facts.values = RestoreVariables(library, *checkpoint);
  Emitter emitter(model.graph);
  OpEmitter ops(emitter, model, facts);
  Workshop workshop = {library, emitter, ops};
  BodyBuilder builder(workshop, library.top_level(), "");
  builder.BuildTopLevel();

  Graph& graph = emitter.graph();
  if (chosen) {
    AddKeys(model.signatures.at(*chosen), model.graph.file, graph);
  } else {
    graph.set_outputs(GuessOutputs(library.top_level(), builder));
  }
  Node listing = Forwarding({});
  listing.name = "signatures:";
  listing.attributes = {{"names", signatures}, {"chosen", chosen.value_or("")}};
  graph.store().Insert(std::move(listing));
  return graph;
}

std::vector<std::string> SupportedOpNames() {
  std::vector<std::string> names = TensorFlowOpNames();
  std::erase_if(names, [](const std::string& name) { return name.starts_with('_'); });
  std::ranges::copy(StateOpNames(), std::back_inserter(names));
  std::ranges::copy(FlowOpNames(), std::back_inserter(names));
  std::ranges::sort(names);
  return names;
}

}  // namespace sluice::tensorflow
