#include "compiler/specialize/specialization.h"

#include <algorithm>

#include "compiler/specialize/specializer.h"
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

Specialization SpecializeOpenly(const Request& request, const NeededNodes& needed) {
  const auto is_open = [](const Request::Feed& feed) { return feed.IsOpen(); };
  if (!request.stage && std::ranges::none_of(request.feeds, is_open))
    return Specialize(request, needed);
  return SpecializeIn(std::make_shared<symbolic::SizeSpace>(), request, needed);
}

Specialization SpecializeIn(std::shared_ptr<symbolic::SizeSpace> space, const Request& request,
                            const NeededNodes& needed) {
  return Specializer(request, needed, nullptr, std::move(space)).Run();
}

bool NeedsData(const Error& error) {
  return std::ranges::count(error.diagnostics(), kDynamicShape, &Diagnostic::code) > 0;
}

EagerResults SpecializeEagerly(const Request& request, const NeededNodes& needed,
                               const EagerHost& host) {
  return Specializer(request, needed, &host).RunEagerly();
}

Sizes PortSizesOf(Value value) {
  Sizes sizes = value.shape().symbolic_sizes();
  if (IsInterleaved(value)) sizes.pop_back();
  return sizes;
}

Program SignatureOf(const Specialization& graph) {
  const auto port = [](Value value) {
    return BufferType{IsInterleaved(value) ? kC64 : value.dtype(), ExamplesOf(PortSizesOf(value))};
  };
  Program program = {.extensions = graph.extensions, .stage_end = graph.stage_end};
  for (const Value feed : graph.feeds) program.feeds.push_back(port(feed));
  for (const auto& [placeholder, written] : graph.variables) {
    const TensorType& type = placeholder->types[0];
    program.variables.push_back({{type.dtype, type.shape.sizes()}, written.node() != nullptr});
  }
  for (const Value fetch : graph.fetches) program.fetches.push_back(port(fetch));
  return program;
}

std::vector<Tensor> Evaluate(const Specialization& graph, std::span<const Tensor> inputs,
                             const std::function<void(std::string_view)>& print) {
  const auto input = [&](const Node& placeholder) { return AsPairs(inputs[placeholder.id]); };
  return ReferenceEvaluator(input, print).Evaluate(graph.Results(), graph.effects);
}

}  // namespace sluice
