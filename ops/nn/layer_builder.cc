#include "ops/nn/layer_builder.h"

#include <algorithm>
#include <cmath>

#include "frontend/basic_ops.h"
#include "frontend/node_store.h"
#include "ops/primitives/type_rules.h"

namespace sluice::nn {

Value Refusal(const Graph& graph, std::string name, const Error& error, Location location) {
  const Call call = {
      .op = &IdentityOp(), .location = location, .name = std::move(name), .infer = [&]() -> Types {
        throw Error(error.diagnostics());
      }};
  return NodeStore::Of(graph).Apply(call).front();
}

Value LayerBuilder::Weight(std::string_view name, DType dtype, const Dims& dims,
                           const Initializer& initializer) {
  ElementCount(dims);
  return graph_.Variable(name, dtype, dims, initializer, {}, location_).Read(location_);
}

Variable LayerBuilder::State(std::string_view name, DType dtype, const Dims& dims, double number) {
  const auto fill = [=](Graph&, DType, const Dims&) { return number; };
  return graph_.Variable(name, dtype, dims, fill, {.trainable = false}, location_);
}

std::vector<Value> BuildLayer(const LayerName& name, const std::vector<Value>& inputs, size_t count,
                              Location location,
                              const std::function<std::vector<Value>(LayerBuilder&)>& body) {
  const auto first = std::ranges::find_if_not(inputs, &Value::empty);
  if (first == inputs.end()) return std::vector<Value>(count);
  const Graph graph = Graph::Of(*first);
  NodeStore& store = NodeStore::Of(graph);
  Call output = OutputOfLayer(store, name, location);
  std::vector<Value> results;
  try {
    for (const Value input : inputs) store.CheckUsable(input);
    if (std::ranges::count(inputs, DType::kUnknown, &Value::dtype) > 0) {
      output.inputs = inputs;
      return std::vector(count, store.Apply(output).front());
    }
    CheckLayerName(store, name, output);
    const Scope scope(graph, output.name);
    LayerBuilder layer(graph, location);
    results = body(layer);
  } catch (const Error& error) {
    output.inputs = inputs;
    output.infer = [&]() -> Types { throw Error(error.diagnostics()); };
    return std::vector(count, store.Apply(output).front());
  }
  output.inputs = {results[0]};
  results[0] = store.Apply(output).front();
  return results;
}

Value BuildLayer(const LayerName& name, const std::vector<Value>& inputs, Location location,
                 const std::function<Value(LayerBuilder&)>& body) {
  const auto as_list = [&](LayerBuilder& layer) { return std::vector{body(layer)}; };
  return BuildLayer(name, inputs, 1, location, as_list).front();
}

void RequirePositive(int64_t count, std::string_view what) {
  if (count < 1) Fail("invalid-argument", "%s must be at least 1, not %d", what, count);
}

void RequirePositiveNumber(double number, std::string_view what) {
  if (!std::isfinite(number) || number <= 0)
    Fail("invalid-argument", "%s must be a positive number, not %g", what, number);
}

void RequireNotNegative(double number, std::string_view what) {
  if (!std::isfinite(number) || number < 0)
    Fail("invalid-argument", "%s must be zero or a positive number, not %g", what, number);
}

void RequireFraction(double number, std::string_view what) {
  if (std::isnan(number) || number < 0 || number >= 1)
    Fail("invalid-argument", "%s must be at least 0 and below 1, not %g", what, number);
}

void RequireRank(const TensorType& type, int rank, std::string_view axes, std::string_view role) {
  if (type.shape.rank() != rank)
    Fail("shape-mismatch", "%s must be %s, but is %s", role, axes, ToString(type));
}

int64_t FeatureCount(Value x, std::string_view role) {
  RequireDType(x.type(), Accepts::kFloats, role);
  RequireMinimumRank(x.type(), 1, role);
  if (x.shape()[-1].is_known()) return x.shape()[-1].size();
  throw Error(Diagnostic{
      .code = "shape-mismatch",
      .message = absl::StrFormat("the last axis of %s, %s, decides the size of the weights, "
                                 "but is not known",
                                 role, ToString(x.type())),
      .help = x.shape().has_rank() ? "give it a number in the placeholder, or with `Reshape`"
                                   : "for a tensor of a loaded model, use `WithInferredShape`"});
}

void RequireSameShape(const TensorType& a, std::string_view role_of_a, const TensorType& b,
                      std::string_view role_of_b) {
  if (MayAgree(a.shape, b.shape)) return;
  throw Error(
      Diagnostic{.code = "shape-mismatch",
                 .message = absl::StrFormat("%s, %s, and %s, %s, differ in shape", role_of_a,
                                            ToString(a), role_of_b, ToString(b)),
                 .help = a.shape.rank() != b.shape.rank()
                             ? "they are not broadcast; `Squeeze` or `ExpandDims` one of them"
                             : ""});
}

}  // namespace sluice::nn
