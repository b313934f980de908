#include "ops/debugging.h"

#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

const OpDef& kPrint = RegisterOp({
    .name = "Print",
    .infer = [](const Inference& op) { return op[0]; },
    .expand =
        [](const Expansion& op) {
          primitive::Print(op.store, op.Get<std::string>("message"),
                           {op.inputs.begin(), op.inputs.end()});
          return op[0];
        },
    .role = Role::kEffect,
    .is_observable = true,
});

const OpDef& kAssert = RegisterOp({
    .name = "Assert",
    .infer =
        [](const Inference& op) {
          RequireDType(op[0], Accepts::kOnlyBool, "the condition");
          return op[0];
        },
    .expand =
        [](const Expansion& op) {
          primitive::Assert(All(op[0]), "assertion-failed", op.Get<std::string>("message"),
                            {op.inputs.begin() + 1, op.inputs.end()});
          return op[0];
        },
    .role = Role::kEffect,
});

}  // namespace

Effect Print(const std::string& message, const std::vector<Value>& values, Location location) {
  return Apply(kPrint, {values.begin(), values.end()}, {{"message", message}}, location);
}

Value Print(Value x, const std::string& message, Location location) {
  return Print(message, {x}, location).value();
}

Effect Assert(Value condition, const std::string& message, const std::vector<Value>& values,
              Location location) {
  std::vector<Operand> operands = {condition};
  operands.insert(operands.end(), values.begin(), values.end());
  return Apply(kAssert, operands, {{"message", message}}, location);
}

}  // namespace sluice
