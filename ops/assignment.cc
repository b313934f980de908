#include "ops/assignment.h"

#include "frontend/state_ops.h"
#include "ops/primitives/attributes.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr Attr<Combine, int64_t> kCombineAttr("combine", primitive::kCombiners);

TensorType InferAssignment(const Inference& op) {
  const Shape& value = op[1].shape;
  bool fits = value.rank() <= op[0].shape.rank();
  for (int axis = -1; fits && axis >= -value.rank() && value.has_rank(); --axis) {
    fits = value[axis] == Dim(1) || Unify(value[axis], op[0].shape[axis]).has_value();
  }
  if (op[0].dtype != op[1].dtype || !fits) {
    Fail(fits ? "type-mismatch" : "shape-mismatch", "cannot assign %s to a variable of %s",
         ToString(op[1]), ToString(op[0]));
  }
  return op[0];
}

const OpDef& RegisterAssignment(const char* name, Value (*combine)(Value, Value)) {
  return RegisterOp({.name = name,
                     .infer = InferAssignment,
                     .expand = [=](const Expansion& op) { return combine(op[0], op[1]); },
                     .role = Role::kWrite});
}

const OpDef& kAssign = RegisterAssignment(
    "Assign", [](Value old, Value value) { return primitive::Broadcast(value, SizesOf(old)); });
const OpDef& kAssignAdd =
    RegisterAssignment("AssignAdd", [](Value old, Value value) { return old + value; });
const OpDef& kAssignSub =
    RegisterAssignment("AssignSub", [](Value old, Value value) { return old - value; });

const OpDef& kAssignRows = RegisterOp({
    .name = "AssignRows",
    .attributes = {kCombineAttr},
    .infer = [](const Inference& op) { return FindOp("Scatter")->infer(op); },
    .expand =
        [](const Expansion& op) { return Scatter(op[0], op[1], op[2], op.Get(kCombineAttr)); },
    .role = Role::kWrite,
});

Value Write(const OpDef& op, const Variable& variable, const Operand& value, Attributes attributes,
            Location location) {
  return AccessVariable(op, variable, {value}, {variable.dtype()}, std::move(attributes), location);
}

}  // namespace

Value Assign(const Variable& variable, const Operand& value, Location location) {
  return Write(kAssign, variable, value, {}, location);
}

Value AssignAdd(const Variable& variable, const Operand& value, Location location) {
  return Write(kAssignAdd, variable, value, {}, location);
}

Value AssignSub(const Variable& variable, const Operand& value, Location location) {
  return Write(kAssignSub, variable, value, {}, location);
}

Value AssignRows(const Variable& variable, const Operand& indices, const Operand& updates,
                 Combine combine, Location location) {
  return AccessVariable(kAssignRows, variable, {indices, updates}, {kI64, variable.dtype()},
                        {{kCombineAttr, combine}}, location);
}

Value internal::ReadInOrder(const Variable& variable, Location location) {
  return ReadLatest(variable, location);
}

Value internal::AssignInOrder(const Variable& variable, const Operand& value, Location location) {
  return Write(kAssign, variable, value, {{kChainedAttr, true}}, location);
}

}  // namespace sluice
