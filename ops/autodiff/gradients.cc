#include "ops/autodiff/gradients.h"

#include <algorithm>
#include <unordered_set>

#include "ops/autodiff/backward_pass.h"
#include "ops/autodiff/forward_pass.h"
#include "ops/autodiff/gradient_ops.h"
#include "ops/autodiff/gradient_paths.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

Types InferGradients(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats, "what is differentiated");
  for (const TensorType& source : op.inputs.subspan(1))
    RequireDType(source, Accepts::kFloats, "what is differentiated by");
  return std::vector(op.inputs.begin() + 1, op.inputs.end());
}

const OpDef& kGradients =
    RegisterComposite("Gradients", {}, InferGradients, [](const Expansion& op) {
      return autodiff::Backpropagate(op.store, {{op[0], primitive::Filled(op[0], 1)}},
                                     {op.inputs.begin() + 1, op.inputs.end()});
    });

// Its inputs are `y`, the sources, and then their tangents.
TensorType InferJvp(const Inference& op) {
  const size_t count = op.inputs.size() / 2;
  if (op.inputs.size() != (2 * count) + 1) Fail("invalid-node", "each source needs a tangent");
  InferGradients({op.inputs.first(count + 1), op.attributes});
  for (size_t i = 1; i <= count; ++i) {
    RequireSameDType(std::array{op[i], op[count + i]});
    if (!MayAgree(op[i].shape, op[count + i].shape))
      Fail("shape-mismatch", "a source is %s, but its tangent is %s", ToString(op[i]),
           ToString(op[count + i]));
  }
  return op[0];
}

Value ExpandJvp(const Expansion& op) {
  const size_t count = op.inputs.size() / 2;
  std::vector<autodiff::Seed> seeds;
  for (size_t i = 1; i <= count; ++i) seeds.push_back({op[i], op[count + i]});
  return autodiff::PushForward(op.store, seeds, op[0]);
}

const OpDef& kJvp = RegisterComposite("Jvp", {}, InferJvp, ExpandJvp);

const OpDef& kStopGradient = RegisterComposite(
    "StopGradient", {}, [](const Inference& op) { return op[0]; },
    [](const Expansion& op) { return primitive::Reroute(op[0], {}); });

// The specialiser expands it, as it has a region.
const OpDef& kCustomGradient = RegisterOp({.name = "CustomGradient"});

Call CallOn(const OpDef& op, Value y, const std::vector<Source>& sources, Location location) {
  Call call = {.op = &op, .inputs = {y}, .location = location};
  for (const Source& source : sources) call.inputs.push_back(source.value());
  return call;
}

void RequireReached(Value y, const std::vector<Source>& sources) {
  const std::unordered_set<ValueKey> reached = autodiff::ReachedFrom(y);
  std::vector<Value> unreached;
  for (const Source& source : sources) {
    if (!reached.contains(KeyOf(source.value()))) unreached.push_back(source.value());
  }
  if (!unreached.empty())
    throw Error(autodiff::ExplainNoGradient(y, "`" + y.name() + "`", unreached));
}

}  // namespace

const OpDef& internal::GradientsOp() { return kGradients; }

std::span<const Value> internal::SourcesOfDerivative(const Node& node) {
  if (node.inputs.empty() || (node.op != &kGradients && node.op != &kJvp)) return {};
  return std::span(node.inputs)
      .subspan(1, node.op == &kJvp ? (node.inputs.size() - 1) / 2 : std::dynamic_extent);
}

Value Jvp(Value y, const std::vector<Source>& sources, const std::vector<Operand>& tangents,
          Location location) {
  if (y.node() == nullptr) return y;
  NodeStore& store = *y.node()->store;
  Call call = CallOn(kJvp, y, sources, location);
  for (size_t i = 0; i < std::min(sources.size(), tangents.size()); ++i)
    call.inputs.push_back(store.Materialize(tangents[i], sources[i].value().dtype(), location));
  call.infer = [&] {
    if (sources.empty() || sources.size() != tangents.size()) {
      Fail("invalid-argument", "there are %s, and %s", CountOf(std::ssize(sources), "source"),
           CountOf(std::ssize(tangents), "tangent"));
    }
    TensorType type = InferJvp({TypesOf(call.inputs), call.attributes});
    RequireReached(y, sources);
    return type;
  };
  return store.Apply(call).front();
}

std::vector<bool> Reaches(Value y, const std::vector<Source>& sources) {
  const std::unordered_set<ValueKey> seen = autodiff::ReachedFrom(y);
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
    Types types = InferGradients({TypesOf(call.inputs), call.attributes});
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
