#include "importers/onnx/recorded/recorded_ops.h"

#include <algorithm>

namespace sluice::onnx {

// A body's arguments line up with the last of the op's inputs.
DType Recording::ExpectedType(size_t input) const {
  if (node.callee.name == "If") return kBool;
  const auto body = node.graphs.find("body");
  if (body == node.graphs.end()) return DType::kUnknown;
  const std::vector<ValueRecord>& arguments = body->second->inputs;
  const size_t skipped = inputs.size() - std::min(inputs.size(), arguments.size());
  return input < skipped ? DType::kUnknown : arguments[input - skipped].type.dtype;
}

void Recording::Require(bool holds, const char* what) const {
  if (!holds) Fail("invalid-node", "`%s` needs %s", node.callee.name, what);
}

void Recording::RequireGraph(const std::string& attribute, size_t arguments, size_t outputs) const {
  const auto found = node.graphs.find(attribute);
  if (found == node.graphs.end() || found->second->inputs.size() != arguments ||
      found->second->outputs.size() < outputs) {
    Fail("invalid-node", "`%s` needs a graph `%s` of %s and %s here", node.callee.name, attribute,
         CountOf(arguments, "input"), CountOf(outputs, "output"));
  }
}

void Recording::RequireInputsFrom(size_t first) const {
  for (size_t i = first; i < inputs.size(); ++i) Require(HasInput(i), "all its operands");
}

std::map<std::string, const RecordedOps*> RecordedFamilies() {
  return {{"Attention", &AttentionOps()},
          {"Control flow", &ControlFlowOps()},
          {"Random", &RandomOps()},
          {"Sequences", &SequenceOps()}};
}

}  // namespace sluice::onnx
