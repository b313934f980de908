#include "ops/primitives/custom_op.h"

#include "frontend/node_store.h"
#include "ops/primitives/attributes.h"
#include "ops/primitives/custom_call.h"

namespace sluice {

CustomOp::CustomOp(std::string name, CustomOpDefinition definition) : name_(std::move(name)) {
  if (name_.empty() || !definition.type_rule || !definition.kernel) {
    problem_ = "a custom op needs a name, a type rule and a kernel";
  } else if (!primitive::RegisterCallee(name_, std::move(definition))) {
    problem_ = "another custom op is already called `" + name_ + "`";
  }
}

Value CustomOp::operator()(const std::vector<Operand>& inputs, Location location) const {
  NodeStore* store = StoreOf(inputs);
  if (store == nullptr) return {};
  Call call = {.op = &primitive::CustomCallOp(),
               .attributes = {{primitive::kCalleeAttr, name_}},
               .location = location};
  for (const Operand& input : inputs)
    call.inputs.push_back(store->Materialize(input, CommonDType(inputs), location));
  if (!problem_.empty()) call.infer = [&]() -> Types { Fail("invalid-argument", "%s", problem_); };
  return store->Apply(std::move(call)).front();
}

}  // namespace sluice
