#include "importers/onnx/ops/registry.h"

#include "absl/strings/str_split.h"
#include "importers/onnx/ops/signature.h"

namespace sluice::onnx {
namespace {

// Written only during static initialisation.
std::map<std::string, OnnxOp>& Registry() {
  static auto* const registry = new std::map<std::string, OnnxOp>;
  return *registry;
}

std::vector<Value> InTheirPlaces(const Expansion& node) {
  const auto& positions = node.Get<Dims>(kPositionsAttribute);
  std::vector<Value> inputs;
  for (size_t i = 0; i < positions.size(); ++i) {
    inputs.resize(positions[i] + 1);
    inputs.back() = node[i];
  }
  return inputs;
}

}  // namespace

bool RegisterOnnxOps(std::initializer_list<OpEntry> entries, Location location) {
  for (const OpEntry& entry : entries) {
    const OpDef& definition = RegisterComposite(
        std::string("onnx.") + entry.name, {},
        [signature = Signature(entry.name, entry.signature)](const Inference& node) {
          return signature.Infer(node);
        },
        [expand = entry.expand](const Expansion& node) {
          const std::vector<Value> inputs = InTheirPlaces(node);
          const Invocation op = {{{inputs, node.attributes}, node.store}};
          Values results = expand(op);
          if (std::ssize(results) > op.outputs()) results.resize(op.outputs());
          return results;
        });
    Registry()[entry.name] = {entry.since, absl::StrSplit(entry.attributes, ' ', absl::SkipEmpty()),
                              &definition, location.file_name(), entry.expand};
  }
  return true;
}

const std::map<std::string, OnnxOp>& OnnxOps() { return Registry(); }

const OnnxOp* FindOnnxOp(const std::string& name) {
  const auto entry = Registry().find(name);
  return entry != Registry().end() ? &entry->second : nullptr;
}

Values ExpandAs(const Invocation& op, const std::string& name, const std::vector<Value>& inputs,
                const Attributes& others, int64_t opset) {
  Attributes attributes = op.attributes;
  for (const auto& [key, value] : others.entries()) attributes.Set(key, value);
  attributes.Set(kOpsetAttribute, opset);
  return Registry().at(name).expand({{{inputs, attributes}, op.store}});
}

int64_t NewestOpset(std::string_view domain) {
  if (domain.empty()) return 29;
  return domain == "ai.onnx.ml" ? 5 : 1;
}

}  // namespace sluice::onnx
