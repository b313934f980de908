#include "importers/tensorflow/function_def.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "importers/tensorflow/node_def.h"
#include "importers/tensorflow/ops/registry.h"
#include "importers/tensorflow/signature_binding.h"

namespace sluice::tensorflow {
namespace {

// For the supported ops that have several, the name of each output, which a list repeats. Empty for
// any other op.
std::vector<std::string> OutputNames(const NodeRecord& node) {
  const std::string& op = node.op;
  if (op.starts_with("LookupTableExport")) return {"keys", "values"};
  if (op == "Merge" || op == "RefMerge") return {"output", "value_index"};
  if (op == "Switch" || op == "RefSwitch") return {"output_false", "output_true"};
  if (op == "TensorArrayGradV3") return {"grad_handle", "flow_out"};
  std::vector<std::string> names;
  if (const TensorFlowOp* known = FindTensorFlowOp(op)) {
    for (const Port& port : known->signature.outputs) {
      try {
        if (!port.name.empty()) names.insert(names.end(), CountAt(port, node), port.name);
      } catch (const Error&) {
        return names;  // The node gets that as its defect when it is made.
      }
    }
  }
  return names;
}

// Within a function an output is "node:name:index", where the index counts within that name. This
// makes each "node:number". An input that makes no sense is left as it is, and so dangles.
void NumberOutputs(GraphRecord& body, const OutputsOfFunctions& functions) {
  std::map<std::string, std::vector<std::string>> by_node;
  for (const NodeRecord& node : body.nodes) {
    const auto called = functions.find(node.op);
    by_node[node.name] = called != functions.end() ? called->second : OutputNames(node);
  }
  for (NodeRecord& node : body.nodes) {
    for (std::string& input : node.inputs) {
      const std::vector<std::string> parts = absl::StrSplit(input, ':');
      int64_t index = 0;
      if (parts.size() != 3 || !by_node.contains(parts[0]) || !absl::SimpleAtoi(parts[2], &index))
        continue;
      std::vector<std::string>& names = by_node.at(parts[0]);
      // A name that is not known gets the next number, which only an unsupported op has.
      if (std::ranges::count(names, parts[1]) == 0) names.push_back(parts[1]);
      const int64_t first = std::ranges::find(names, parts[1]) - names.begin();
      input = absl::StrCat(parts[0], ":", first + std::clamp(index, -kMaxElements, kMaxElements));
    }
  }
}

}  // namespace

GraphRecord ReadFunction(const schema::Function& function, const OutputsOfFunctions& functions,
                         const std::string& file) {
  GraphRecord body = {.file = file, .function = function.signature().name()};
  for (const auto& argument : function.signature().input_arg())
    body.nodes.push_back({.name = argument.name(), .op = std::string(kArgumentOp)});
  for (const schema::NodeDef& node : function.node_def()) body.nodes.push_back(ReadNodeDef(node));

  NodeRecord exit = {.name = "~return", .op = std::string(kReturnOp)};
  for (const auto& result : function.signature().output_arg()) {
    const auto entry =
        std::ranges::find(function.ret(), result.name(), &schema::Function::Entry::key);
    exit.inputs.push_back(entry != function.ret().end() ? entry->value() : "~" + result.name());
  }
  std::set<std::string> effects;
  for (const auto& entry : function.control_ret()) effects.insert("^" + entry.value());
  exit.inputs.insert(exit.inputs.end(), effects.begin(), effects.end());
  body.nodes.push_back(std::move(exit));

  NumberOutputs(body, functions);
  return body;
}

}  // namespace sluice::tensorflow
