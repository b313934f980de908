#include "runtime/session/numerics_guard.h"

#include "compiler/numerics/taint.h"

namespace sluice {

NumericsGuard::NumericsGuard(const Plan& bound)
    : plan_(bound.compiled()), signature_(bound.program) {
  for (size_t i = 0; i < plan_.variables.size(); ++i) {
    if (plan_.program.variables[i].is_written) before_.emplace_back(i, plan_.variables[i]->Copy());
  }
}

std::optional<size_t> NumericsGuard::FirstBadResult(absl::Span<const OutputBuffer> outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::span bytes(static_cast<const std::byte*>(outputs[i].data),
                          signature_.fetches[i].bytes());
    if (!numerics::IsFinite(outputs[i].dtype, bytes)) return i;
  }
  for (size_t i = 0; i < before_.size(); ++i) {
    const auto& [variable, old] = before_[i];
    if (!numerics::IsFinite(old.dtype(), plan_.variables[variable]->bytes()))
      return outputs.size() + i;
  }
  return std::nullopt;
}

void NumericsGuard::Check(absl::Span<const InputBuffer> inputs,
                          absl::Span<const OutputBuffer> outputs,
                          const numerics::PieceRun& run) const {
  const std::optional<size_t> bad = FirstBadResult(outputs);
  if (!bad) return;
  for (const auto& [variable, old] : before_) plan_.variables[variable]->Overwrite(old.bytes());
  const auto input = [&](const Node& placeholder) {
    const size_t slot = placeholder.id;
    if (slot >= inputs.size()) return plan_.variables[slot - inputs.size()]->Copy();
    return CopyOfBuffer(signature_.feeds[slot], inputs[slot].data);
  };
  Request request = plan_.watched.value();
  for (size_t i = 0; i < request.feeds.size(); ++i) request.feeds[i].type = signature_.feeds[i];
  for (const auto& [position, tensor] : plan_.assumed_feeds)
    request.feeds[position].tensor = &tensor;
  const Specialization graph = Specialize(request, NeededNodes(request));
  throw Error(numerics::ExplainNonFinite({graph, request.fetches, input, run}, *bad));
}

}  // namespace sluice
