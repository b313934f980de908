#include "frontend/variable.h"

#include "frontend/basic_ops.h"
#include "frontend/hidden_variables.h"
#include "frontend/state_ops.h"

namespace sluice {
namespace {

constexpr const char* kTrainingPhaseName = "training";

const OpDef& kVariable = RegisterOp({.name = "variable",
                                     .attributes = {kTrainableAttr, kHiddenAttr, kInitializerAttr,
                                                    kTransientAttr, kSessionSeedAttr},
                                     .role = Role::kVariable});

const OpDef& kRead = RegisterOp({.name = "Read",
                                 .infer = [](const Inference& op) { return op[0]; },
                                 .expand = [](const Expansion& op) { return op[0]; },
                                 .role = Role::kRead});

void CheckInitialValue(const TensorType& declared, const TensorType& initial) {
  if (declared.dtype == kString) Fail("unsupported-dtype", "a variable cannot hold strings");
  if (!declared.shape.is_static()) {
    Fail("shape-mismatch", "a variable needs a static shape, but its initial value is %s",
         ToString(initial));
  }
  ElementCount(declared.shape.sizes());
  const bool fits = initial.shape.rank() == 0 || initial.shape.Admits(declared.shape.sizes());
  if (initial.dtype != declared.dtype || !fits) {
    Fail(fits ? "type-mismatch" : "shape-mismatch",
         "the variable is %s, but its initial value is %s", ToString(declared), ToString(initial));
  }
}

}  // namespace

bool Variable::trainable() const {
  return node() != nullptr && node()->attributes.Get(kTrainableAttr);
}

Value Variable::Read(Location location) const {
  if (node() == nullptr) return at_start();
  const BuildContext context = node()->store->context();
  if (context.region == nullptr && context.control_inputs.empty()) return at_start();
  return AccessVariable(kRead, *this, {}, {}, {}, location);
}

Operand::Operand(const Variable& variable, Location location)
    : Operand(variable.Read(location), location) {}

std::ostream& operator<<(std::ostream& stream, const Variable& variable) {
  return stream << variable.at_start();
}

Variable AddVariable(NodeStore& store, std::string_view name, const TensorType& type,
                     const std::function<Operand()>& initial, VariableOptions options,
                     Location location, Attributes attributes) {
  const ContextChange top = AtTopLevel(store);
  const BuildContext context = store.context();
  const Node* shared =
      context.shared_numbers ? store.Find(context.name_prefix + std::string(name)) : nullptr;
  if (shared != nullptr && shared->op != &kVariable) shared = nullptr;
  if (shared != nullptr && shared->types[0] == type) return Variable(shared);

  const Value value = store.Materialize(initial(), type.dtype, location);
  const auto infer = [&] {
    if (shared != nullptr) {
      throw Error(Diagnostic{
          .code = shared->types[0].dtype == type.dtype ? "shape-mismatch" : "type-mismatch",
          .message = absl::StrFormat("`%s` cannot be shared as %s", shared->name, ToString(type)),
          .subjects = {SubjectOf(*shared, ToString(shared->types[0]))}});
    }
    CheckInitialValue(type, value.type());
    return type;
  };
  attributes.Set(kTrainableAttr,
                 options.trainable && (IsFloat(type.dtype) || type.dtype == DType::kUnknown));
  const Call call = {.op = &kVariable,
                     .inputs = {value},
                     .attributes = std::move(attributes),
                     .location = location,
                     .name = std::string(name),
                     .infer = infer};
  return Variable(store.Apply(call).front().node());
}

Value AccessVariable(const OpDef& op, const Variable& variable,
                     const std::vector<Operand>& operands, const std::vector<DType>& number_types,
                     Attributes attributes, Location location) {
  std::vector<Operand> all = {variable.at_start()};
  all.insert(all.end(), operands.begin(), operands.end());
  std::vector<DType> types = {variable.dtype()};
  types.insert(types.end(), number_types.begin(), number_types.end());
  return Apply(op, Materialize(all, types, location), std::move(attributes), location);
}

Value ReadLatest(const Variable& variable, Location location) {
  return AccessVariable(kRead, variable, {}, {}, {{kChainedAttr, true}}, location);
}

Value TrainingPhase(NodeStore& store, std::string_view layer, Location location) {
  if (const Node* node = store.Find(kTrainingPhaseName); node != nullptr && !node->types.empty())
    return {node, 0};
  const ContextChange top(store, [](BuildContext& context) { context = {}; });
  Attributes attributes = {{kDTypeAttr, kBool},
                           {kShapeAttr, Shape()},
                           {kHelpAttr, "feed true to train, false to infer"}};
  if (!layer.empty()) attributes.Set(kAddedByAttr, std::string(layer));
  return store
      .Apply({.op = &PlaceholderOp(),
              .attributes = attributes,
              .location = location,
              .name = kTrainingPhaseName})
      .front();
}

}  // namespace sluice
