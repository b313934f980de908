#include "runtime/numerics_guard.h"

#include <algorithm>

#include "compiler/numerics/taint.h"

namespace sluice {

NumericsGuard::NumericsGuard(const Plan& plan) : plan_(plan) {
  for (size_t i = 0; i < plan.variables.size(); ++i) {
    if (plan.program.variables[i].is_written) before_.emplace_back(i, plan.variables[i]->Copy());
  }
}

std::optional<size_t> NumericsGuard::FirstBadResult(absl::Span<const OutputBuffer> outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::span bytes(static_cast<const std::byte*>(outputs[i].data),
                          plan_.program.fetches[i].bytes());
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
    Tensor feed = Tensor::Uninitialized(inputs[slot].dtype, plan_.program.feeds[slot].dims);
    const std::span bytes = feed.mutable_bytes();
    std::copy_n(static_cast<const std::byte*>(inputs[slot].data), bytes.size(), bytes.begin());
    return feed;
  };
  const Plan::Watched& watched = plan_.watched.value();
  throw Error(numerics::ExplainNonFinite({watched.graph, watched.fetches, input, run}, *bad));
}

}  // namespace sluice
