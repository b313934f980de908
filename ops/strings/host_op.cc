#include "ops/strings/host_op.h"

#include "core/limits.h"
#include "frontend/node_store.h"
#include "ops/primitives/strided.h"

namespace sluice {

std::function<Values(const Expansion&)> OnHost(std::function<Tensors(const HostCall&)> function) {
  return [function = std::move(function)](const Expansion& op) {
    std::vector<Tensor> operands;
    for (const Value input : op.inputs) operands.push_back(op.store.ToHost(input));
    Values results;
    for (Tensor& result : function({operands, op.attributes}))
      results.push_back(op.store.FromHost(std::move(result)));
    return results;
  };
}

void StringsBuilder::Add(std::string element) {
  length_ += element.size();
  StringBytes(elements_.size() + 1, length_);
  elements_.push_back(std::move(element));
}

void ForEachString(const Tensor& strings, absl::FunctionRef<void(std::string_view)> body) {
  const std::span<const std::string> elements = strings.strings();
  int64_t position = 0;
  try {
    for (; position < strings.size(); ++position) body(elements[position]);
  } catch (const Error& error) {
    if (strings.rank() == 0) throw;
    Diagnostic diagnostic = error.diagnostics().front();
    diagnostic.message += Whereabouts(position, strings.dims(), "input");
    throw Error(std::move(diagnostic));
  }
}

std::string Shown(std::string_view text) {
  constexpr size_t kLength = 60;
  return ElementToString(Tensor::String(std::string(text.substr(0, kLength))), 0) +
         (text.size() > kLength ? "..." : "");
}

}  // namespace sluice
