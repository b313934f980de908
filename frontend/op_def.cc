#include "frontend/op_def.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "frontend/node_store.h"

namespace sluice {
namespace {

// Written only during static initialisation.
std::map<std::string, OpDef, std::less<>>& Registry() {
  static auto* const registry = new std::map<std::string, OpDef, std::less<>>;
  return *registry;
}

}  // namespace

NodeStore* StoreOf(const std::vector<Operand>& operands) {
  for (const Operand& operand : operands) {
    if (const Node* node = operand.value().node()) return node->store;
  }
  return nullptr;
}

Value Expansion::Constant(Tensor tensor) const { return store.Constant(std::move(tensor)); }

Tensor Expansion::Known(Value value) const { return store.Known(value); }

symbolic::Sizes Expansion::KnownSymbolically(Value value) const {
  return store.KnownSymbolically(value);
}

const OpDef& RegisterOp(OpDef op) {
  const std::string name = op.name;
  if (op.evaluate && (op.traits.kind == Kind::kNone || !op.infer))
    Fail("internal", "the primitive `%s` lacks its kind or its type rule", name);
  const auto [entry, is_new] = Registry().emplace(name, std::move(op));
  if (!is_new) Fail("internal", "the op `%s` is defined twice", name);
  return entry->second;
}

const OpDef& RegisterComposite(std::string name, AttributeSpecs attributes,
                               decltype(OpDef::infer) infer, decltype(OpDef::expand) expand) {
  return RegisterOp(
      {std::move(name), std::move(attributes), {}, std::move(infer), std::move(expand)});
}

void CheckAttributes(const OpDef& op, const Attributes& attributes) {
  for (const AttributeSpec& spec : op.attributes) {
    if (spec.is_required && !attributes.Has(spec.name))
      Fail("invalid-node", "the attribute `%s` is missing", spec.name);
  }
  for (const auto& [name, value] : attributes.entries()) {
    const auto is_its = [&](const AttributeSpec& spec) {
      return spec.name.ends_with('_') ? name.starts_with(spec.name) : name == spec.name;
    };
    std::span<const AttributeSpec> specs = op.attributes;
    if (std::ranges::none_of(specs, is_its)) specs = kAnnotations;
    if (const auto spec = std::ranges::find_if(specs, is_its); spec != specs.end()) {
      if (!spec->Accepts(value))
        Fail("invalid-node", "the attribute `%s` has the wrong %s", name,
             value.index() == spec->type ? "value" : "type");
    } else if (!op.is_foreign() && !attributes.Has(kOpInFileAttr)) {
      Fail("invalid-node", "`%s` has no attribute `%s`", op.name, name);
    }
  }
}

const OpDef* FindOp(std::string_view name) {
  const auto entry = Registry().find(name);
  return entry != Registry().end() ? &entry->second : nullptr;
}

std::vector<const OpDef*> RegisteredOps() {
  std::vector<const OpDef*> ops;
  for (const auto& [name, op] : Registry()) ops.push_back(&op);
  return ops;
}

bool IsTypedNumber(const Operand& operand) {
  if (!operand.is_number()) return false;
  const DType dtype = operand.tensor().value().dtype();
  return dtype != kBool && dtype != kI32 && dtype != kF32 && dtype != kF64;
}

DType CommonDType(const std::vector<Operand>& operands) {
  const auto rank = [](DType dtype) {
    return std::tuple(IsFloat(dtype), dtype != kBool, dtype != kI32 && dtype != kF64, SizeOf(dtype),
                      IsUnsignedInteger(dtype));
  };
  DType written = kBool;
  for (const Operand& operand : operands) {
    const std::optional<Tensor>& tensor = operand.tensor();
    if (!tensor) return operand.value().dtype();
    if (!operand.is_number()) return tensor->dtype();
    written = std::ranges::max(written, tensor->dtype(), {}, rank);
  }
  return written == kF64 ? kF32 : written;
}

std::vector<Operand> Materialize(const std::vector<Operand>& operands,
                                 const std::vector<DType>& number_types, Location location) {
  NodeStore* store = StoreOf(operands);
  if (store == nullptr) return operands;
  std::vector<Operand> values;
  values.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    values.emplace_back(store->Materialize(operands[i], number_types.at(i), location));
  }
  return values;
}

std::vector<Value> ApplyMany(const OpDef& op, const std::vector<Operand>& operands,
                             Attributes attributes, int count, Location location) {
  NodeStore* store = StoreOf(operands);
  // With no graph to keep a diagnostic, it is left to whatever uses these empty values.
  if (store == nullptr) return std::vector<Value>(count);
  Call call = {
      .op = &op, .attributes = std::move(attributes), .outputs = count, .location = location};
  const DType number_type = CommonDType(operands);
  for (const Operand& operand : operands) {
    call.inputs.push_back(store->Materialize(operand, number_type, location));
  }
  return store->Apply(std::move(call));
}

Value Apply(const OpDef& op, const std::vector<Operand>& operands, Attributes attributes,
            Location location) {
  return ApplyMany(op, operands, std::move(attributes), 1, location).front();
}

}  // namespace sluice
