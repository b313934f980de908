#include "ops/primitives/control.h"

#include "frontend/basic_ops.h"
#include "frontend/control_ops.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/rules.h"

namespace sluice::primitive {
namespace {

const OpDef& kBranch = RegisterOp({.name = "branch", .role = Role::kBranch});
const OpDef& kLoop =
    RegisterOp({.name = "loop", .attributes = {kCarriedAttr}, .role = Role::kLoop});
const OpDef& kReroute = RegisterOp({.name = "reroute",
                                    .infer = [](const Inference& op) { return op[0]; },
                                    .role = Role::kReroute});
const OpDef& kRecall =
    RegisterOp({.name = "recall", .infer = [](const Inference& op) { return op[0]; }});

size_t IndexOf(Value argument) { return argument.node()->attributes.Get(kIndexAttr); }

std::vector<Value> ApplyWithResults(NodeStore& store, Call call) {
  const std::vector<Value>& results = call.regions[0]->results;
  call.infer = [&] { return Types(TypesOf(results)); };
  return store.Apply(std::move(call));
}

}  // namespace

Region& BuildRegion(NodeStore& store, const std::function<std::vector<Value>()>& build) {
  Region& region = store.AddRegion();
  const ContextChange inside = InRegion(store, &region);
  region.results = build();
  return region;
}

std::vector<Value> Branch(Value selector, const std::vector<Region*>& regions) {
  if (selector.dtype() != kBool) selector = Cast(selector, kI64);
  return ApplyWithResults(*selector.node()->store,
                          {.op = &kBranch, .inputs = {selector}, .regions = regions});
}

LoopBuilder::LoopBuilder(Value enter)
    : store_(*enter.node()->store), enter_(enter), body_(store_.AddRegion()) {
  inside_.emplace(store_, [&](BuildContext& context) { context.region = &body_; });
  const Value count = CarryZeros(kI64, {});
  SetSuccessor(count, count + 1);
}

Value LoopBuilder::Carry(Value initial) {
  initial_.push_back(initial);
  return body_.results.emplace_back(store_.AddArgument(initial.type()));
}

Value LoopBuilder::CarryZeros(DType dtype, const Sizes& dims) {
  const auto zeros = [&] {
    const ContextChange outside = InRegion(store_, body_.parent);
    return Broadcast(store_.Constant(Tensor::Zeros(dtype, {})), dims);
  };
  return Carry(zeros());
}

void LoopBuilder::SetSuccessor(Value carried, Value next) {
  Expect(next.type() == carried.type(), "a carried value to keep its type");
  body_.results[IndexOf(carried)] = next;
}

void LoopBuilder::Finish(Value again) {
  body_.condition = again;
  inside_.reset();
  Call call = {.op = &kLoop,
               .inputs = initial_,
               .attributes = {{kCarriedAttr, std::ssize(initial_)}},
               .regions = {&body_}};
  call.inputs.push_back(enter_);
  ApplyWithResults(store_, std::move(call));
}

Value LoopBuilder::ResultOf(Value carried) const {
  return {body_.owner, static_cast<int>(IndexOf(carried))};
}

Value ElementAt(Value sequence, Value position) {
  Sizes sizes = SizesOf(sequence);
  const Size length = sizes[0];
  sizes.erase(sizes.begin());
  if (length == 0) return Filled(sequence, 0, sizes);
  return Reshape(
      Gather(Reshape(sequence, {1, 1, length, ElementCount(sizes)}), Reshape(position, {1, 1})),
      sizes);
}

Value WithElement(Value sequence, Value position, Value element) {
  const Size width = ElementCount(SizesOf(element));
  const Value rows = Reshape(sequence, {SizeAt(sequence, 0), width});
  return Reshape(
      Scatter(rows, Reshape(position, {1}), Reshape(element, {1, width}), Combine::kReplace),
      SizesOf(sequence));
}

Value Recall(Value value, Value iteration) {
  return Apply(kRecall, {value, value.node()->region->arguments[0], iteration});
}

const OpDef& RecallOp() { return kRecall; }

Value Reroute(Value value, const std::vector<Value>& targets, Region* backward) {
  Call call = {.op = &kReroute, .inputs = {value}};
  call.inputs.insert(call.inputs.end(), targets.begin(), targets.end());
  if (backward != nullptr) call.regions = {backward};
  return value.node()->store->Apply(std::move(call)).front();
}

}  // namespace sluice::primitive
