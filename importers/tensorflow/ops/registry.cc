#include "importers/tensorflow/ops/registry.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_split.h"

namespace sluice::tensorflow {
namespace {

// Written only during static initialisation.
std::map<std::string, TensorFlowOp, std::less<>>& Registry() {
  static auto* const registry = new std::map<std::string, TensorFlowOp, std::less<>>;
  return *registry;
}

std::vector<std::string> Words(const std::string& text) {
  return absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty());
}

DType DTypeCalled(std::string_view name) {
  return name == "list" ? kListType : DTypeNamed(name).value_or(DType::kUnknown);
}

Port ParsePort(std::string_view text) {
  Port port = {.is_list = text.ends_with("...")};
  text = text.substr(0, text.find('.'));
  if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
    port.name = text.substr(0, colon);
    text.remove_prefix(colon + 1);
  }
  if (const size_t star = text.find('*'); star != std::string_view::npos) {
    port.count = text.substr(0, star);
    text.remove_prefix(star + 1);
  }
  port.holds_lists = text == "list";
  const size_t equals = text.find('=');
  const bool has_default = equals != std::string_view::npos;
  port.dtype = DTypeCalled(has_default ? text.substr(equals + 1) : text);
  if (has_default || port.dtype == DType::kUnknown) port.variable = text.substr(0, equals);
  return port;
}

Signature ParseSignature(const std::string& text) {
  Signature signature;
  std::vector<Port>* ports = &signature.inputs;
  for (const std::string& word : Words(text)) {
    if (word == "->") {
      ports = &signature.outputs;
    } else {
      ports->push_back(ParsePort(word));
    }
  }
  return signature;
}

// An update of several variables is only a computation, between reads and writes of each.
Role RoleOf(Access access, const Signature& signature) {
  if (access == Access::kRead) return Role::kRead;
  const bool writes = access == Access::kUpdate || access == Access::kOverwrite;
  return writes && signature.outputs.size() == 1 ? Role::kWrite : Role::kCompute;
}

// The importer holds a node against its signature, but a saved graph may hold any inputs.
decltype(OpEntry::expand) WithInputsCounted(const OpEntry& entry, const Signature& signature) {
  const int64_t least = std::ranges::count_if(
      signature.inputs, [](const Port& port) { return port.count.empty() && !port.is_list; });
  return [least, expand = entry.expand](const Expansion& op) {
    if (std::ssize(op.inputs) < least)
      Fail("invalid-node", "it has too few inputs: %d of %d", op.inputs.size(), least);
    return expand(op);
  };
}

}  // namespace

bool RegisterTensorFlowOps(std::initializer_list<OpEntry> entries, Location location) {
  for (const OpEntry& entry : entries) {
    const Signature signature = ParseSignature(entry.signature);
    for (const std::string& name : Words(entry.names)) {
      const OpDef& definition = RegisterOp({.name = "tf." + name,
                                            .expand = WithInputsCounted(entry, signature),
                                            .role = RoleOf(entry.access, signature),
                                            .is_observable = entry.prints});
      Registry()[name] = {signature, &definition, entry.access, location.file_name()};
    }
  }
  return true;
}

const TensorFlowOp* FindTensorFlowOp(std::string_view name) {
  const auto entry = Registry().find(name);
  return entry != Registry().end() ? &entry->second : nullptr;
}

std::vector<std::string> TensorFlowOpNames() {
  std::vector<std::string> names;
  for (const auto& [name, op] : Registry()) names.push_back(name);
  return names;
}

}  // namespace sluice::tensorflow
