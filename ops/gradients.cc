#include "ops/gradients.h"

#include <algorithm>

#include "frontend/dependencies.h"
#include "ops/autodiff/backward_pass.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

Types InferGradients(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats, "what is differentiated");
  for (const TensorType& source : op.inputs.subspan(1))
    RequireDType(source, Accepts::kFloats, "what is differentiated by");
  return std::vector(op.inputs.begin() + 1, op.inputs.end());
}

const OpDef& kGradients = RegisterOp({
    .name = "Gradients",
    .infer = InferGradients,
    .expand =
        [](const Expansion& op) {
          return autodiff::Backpropagate(op.store, {{op[0], primitive::Filled(op[0], 1)}},
                                         {op.inputs.begin() + 1, op.inputs.end()});
        },
});

const OpDef& kStopGradient =
    RegisterOp({.name = "StopGradient",
                .infer = [](const Inference& op) { return op[0]; },
                .expand = [](const Expansion& op) { return primitive::Reroute(op[0], {}); }});

// The specialiser expands it, as it has a region.
const OpDef& kCustomGradient = RegisterOp({.name = "CustomGradient"});

std::vector<Value> GradientTargets(Value value) {
  const Node& node = *value.node();
  if (node.op == &kStopGradient || node.defect) return {};
  if (node.op == &kCustomGradient) return {node.inputs.begin() + 1, node.inputs.end()};
  return node.op->role == Role::kWrite ? std::vector{node.inputs[0]} : SourcesOf(value);
}

Call CallOn(const OpDef& op, Value y, const std::vector<Source>& sources, Location location) {
  Call call = {.op = &op, .inputs = {y}, .location = location};
  for (const Source& source : sources) call.inputs.push_back(source.value());
  return call;
}

void RequireReached(Value y, const std::vector<Source>& sources) {
  Diagnostic diagnostic = {
      .code = "no-gradient",
      .help = "a gradient does not pass through `StopGradient`, comparisons or integers"};
  const std::vector<bool> reached = Reaches(y, sources);
  for (size_t i = 0; i < sources.size(); ++i) {
    const Value source = sources[i].value();
    if (!reached[i])
      diagnostic.subjects.push_back(
          SubjectOf(*source.node(), ToString(source.type()) + ", not reached"));
  }
  if (diagnostic.subjects.empty()) return;
  const std::string which = diagnostic.subjects.size() == 1
                                ? "`" + diagnostic.subjects[0].node + "`"
                                : CountOf(std::ssize(diagnostic.subjects), "source");
  diagnostic.message = "no gradient passes from `" + y.name() + "` to " + which;
  throw Error(diagnostic);
}

}  // namespace

const OpDef& GradientsOp() { return kGradients; }

std::vector<bool> Reaches(Value y, const std::vector<Source>& sources) {
  absl::flat_hash_set<ValueKey> seen;
  for (std::vector pending = {y}; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    const bool may_be_float = IsFloat(value.dtype()) || value.dtype() == DType::kUnknown;
    if (value.node() == nullptr || !may_be_float || !seen.insert(KeyOf(value)).second) continue;
    std::ranges::copy(GradientTargets(value), std::back_inserter(pending));
  }
  std::vector<bool> reached;
  for (const Source& source : sources) reached.push_back(seen.contains(KeyOf(source.value())));
  return reached;
}

std::vector<Value> Gradients(Value y, const std::vector<Source>& sources, Location location) {
  if (y.node() == nullptr) return std::vector<Value>(sources.size());
  Call call = CallOn(kGradients, y, sources, location);
  call.outputs = static_cast<int>(sources.size());
  call.infer = [&] {
    if (sources.empty()) Fail("invalid-argument", "there is nothing to differentiate by");
    std::vector<TensorType> inputs;
    for (const Value input : call.inputs) inputs.push_back(input.type());
    Types types = InferGradients({inputs, call.attributes});
    RequireReached(y, sources);
    return types;
  };
  return y.node()->store->Apply(call);
}

Value Gradient(Value y, const Source& source, Location location) {
  return Gradients(y, {source}, location).front();
}

Value StopGradient(Value x, Location location) { return Apply(kStopGradient, {x}, {}, location); }

Value CustomGradient(Value y, const std::vector<Source>& sources,
                     const std::function<std::vector<Value>(Value)>& backward, Location location) {
  if (y.node() == nullptr) return y;
  NodeStore& store = *y.node()->store;
  Region& region = primitive::BuildRegion(
      store, [&] { return backward(store.AddArgument(y.type(), location)); });
  Call call = CallOn(kCustomGradient, y, sources, location);
  call.regions = {&region};
  call.infer = [&] {
    if (region.results.size() != sources.size()) {
      Fail("invalid-argument", "there are %s, but %s", CountOf(std::ssize(sources), "source"),
           CountOf(std::ssize(region.results), "gradient"));
    }
    const ContextChange inside = InRegion(store, &region);
    for (const Value gradient : region.results) store.CheckUsable(gradient);
    return y.type();
  };
  return store.Apply(call).front();
}

}  // namespace sluice
