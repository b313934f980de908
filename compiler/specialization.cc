#include "compiler/specialization.h"

#include <algorithm>

#include "compiler/specializer.h"
#include "ops/complex/complex.h"

namespace sluice {

std::vector<Value> Specialization::Results() const {
  std::vector<Value> results = fetches;
  for (const Variable& variable : variables) {
    if (variable.written.node() != nullptr) results.push_back(variable.written);
  }
  return results;
}

Specialization Specialize(const Request& request, const NeededNodes& needed) {
  return Specializer(request, needed).Run();
}

bool NeedsData(const Error& error) {
  return std::ranges::count(error.diagnostics(), kDynamicShape, &Diagnostic::code) > 0;
}

EagerResults SpecializeEagerly(const Request& request, const NeededNodes& needed,
                               const EagerHost& host) {
  return Specializer(request, needed, &host).RunEagerly();
}

Program SignatureOf(const Specialization& graph) {
  const auto buffer = [](const TensorType& type) {
    return BufferType{type.dtype, type.shape.sizes()};
  };
  const auto port = [&](Value value) {
    BufferType type = buffer(value.type());
    if (!IsInterleaved(value)) return type;
    type.dims.pop_back();
    return BufferType{kC64, type.dims};
  };
  Program program;
  for (const Value feed : graph.feeds) program.feeds.push_back(port(feed));
  for (const auto& [placeholder, written] : graph.variables)
    program.variables.push_back({buffer(placeholder->types[0]), written.node() != nullptr});
  for (const Value fetch : graph.fetches) program.fetches.push_back(port(fetch));
  return program;
}

std::vector<Tensor> Evaluate(const Specialization& graph, std::span<const Tensor> inputs,
                             const std::function<void(std::string_view)>& print) {
  const auto input = [&](const Node& placeholder) { return AsPairs(inputs[placeholder.id]); };
  return ReferenceEvaluator(input, print).Evaluate(graph.Results(), graph.effects);
}

}  // namespace sluice
