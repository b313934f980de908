#include "importers/tensorflow/signature_binding.h"

#include "importers/tensorflow/links.h"

namespace sluice::tensorflow {

DType Supported(const ElementType& type) {
  if (type.dtype == DType::kUnknown) {
    Fail("unsupported-dtype", "TensorFlow's element type `%s` is not supported", type.name);
  }
  return type.dtype;
}

int64_t CountAt(const Port& port, const NodeRecord& node) {
  if (port.is_list) {
    const auto declared = node.types.find(port.variable);
    return declared != node.types.end() ? std::ssize(declared->second) : 0;
  }
  if (port.count.empty()) return 1;
  const int64_t least = port.count.ends_with('?') ? 0 : 1;
  const std::string name = port.count.substr(0, port.count.find('?'));
  const int64_t count =
      least == 0 && !node.attributes.Has(name) ? 0 : node.attributes.Get<int64_t>(name);
  if (count < least || count > kMaxOutputs) {
    Fail("invalid-node", "the attribute `%s` is %d, which is not between %d and %d", name, count,
         least, kMaxOutputs);
  }
  return count;
}

namespace {

// One input or output.
struct Slot {
  const Port* port;
  DType dtype;  // Unknown if it has a type variable that the node does not set.
};

std::vector<Slot> SlotsOf(const std::vector<Port>& ports, const NodeRecord& node) {
  std::vector<Slot> slots;
  for (const Port& port : ports) {
    const auto declared = node.types.find(port.variable);
    const bool is_declared = declared != node.types.end();
    if (port.is_list) {
      if (!is_declared) continue;
      for (const ElementType& type : declared->second) slots.push_back({&port, Supported(type)});
      continue;
    }
    const DType dtype = is_declared ? Supported(declared->second.front()) : port.dtype;
    slots.insert(slots.end(), CountAt(port, node), {&port, dtype});
  }
  return slots;
}

}  // namespace

std::vector<DType> DeclaredInputTypes(const Signature& signature, const NodeRecord& node) {
  std::vector<DType> dtypes;
  for (const Slot& slot : SlotsOf(signature.inputs, node)) dtypes.push_back(slot.dtype);
  return dtypes;
}

std::vector<DType> BindTypes(const Signature& signature, std::span<const DType> inputs,
                             NodeRecord& node) {
  const std::vector<Slot> slots = SlotsOf(signature.inputs, node);
  if (slots.size() != inputs.size()) {
    Fail("invalid-node", "`%s` takes %s here, not %d", node.op, CountOf(std::ssize(slots), "input"),
         inputs.size());
  }
  // Files leave out attributes that have their default, so a variable that is not set takes the
  // type of its first input.
  std::map<std::string, DType> bound;
  const auto settle = [&](const Slot& slot, DType fallback) {
    if (slot.port->variable.empty() || slot.port->is_list) return slot.dtype;
    DType& dtype = bound[slot.port->variable];
    if (dtype == DType::kUnknown) dtype = slot.dtype != DType::kUnknown ? slot.dtype : fallback;
    return dtype;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DType wanted = settle(slots[i], inputs[i]);
    if (inputs[i] != DType::kUnknown && inputs[i] != wanted) {
      Fail("type-mismatch", "input %d of `%s` must hold %s, not %s", i, node.op, ToString(wanted),
           ToString(inputs[i]));
    }
  }
  std::vector<DType> outputs;
  for (const Slot& slot : SlotsOf(signature.outputs, node)) {
    const std::string& variable = slot.port->variable;
    if (slot.dtype == DType::kUnknown && !bound.contains(variable)) {
      Fail("invalid-node", "the attribute `%s` is missing", variable);
    }
    outputs.push_back(settle(slot, DType::kUnknown));
  }
  for (const Port& port : signature.outputs) {
    if (!port.is_list || port.name.empty()) continue;
    std::vector<std::string> names;
    for (const Slot& slot : SlotsOf({port}, node)) names.push_back(ToString(slot.dtype));
    node.attributes.Set(port.variable + ".types", std::move(names));
  }
  for (const auto& [variable, dtype] : bound) node.attributes.Set(variable, dtype);
  return outputs;
}

}  // namespace sluice::tensorflow
