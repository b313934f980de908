#include "runtime/session/callable.h"

#include "core/concurrency/interruption.h"
#include "runtime/session/buffers.h"
#include "runtime/session/host_run.h"
#include "runtime/session/open_plans.h"
#include "runtime/session/public_call.h"
#include "runtime/session/session_state.h"

namespace sluice {
namespace {

template <typename Void>
void CheckBuffers(absl::Span<const Buffer<Void>> buffers, const std::vector<BufferType>& types,
                  const char* role) {
  if (buffers.size() != types.size()) {
    Fail("bad-buffer", "the callable takes %s, not %d", CountOf(std::ssize(types), role),
         buffers.size());
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    const auto& [dtype, dims] = types[i];
    if (buffers[i].dtype != dtype || buffers[i].size != ElementCount(dims)) {
      Fail("bad-buffer", "%s %d is %s, but its buffer holds %s of %s", role, i,
           ToString(TensorType{dtype, dims}), CountOf(buffers[i].size, "element"),
           ToString(buffers[i].dtype));
    }
    if (buffers[i].data == nullptr && buffers[i].size > 0)
      Fail("bad-buffer", "%s %d is null", role, i);
  }
}

void CheckNoOverlap(absl::Span<const InputBuffer> inputs, absl::Span<const OutputBuffer> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto overlaps = [&](const auto& other) { return Overlap(outputs[i], other); };
    if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(outputs.first(i), overlaps)) {
      Fail("bad-buffer", "output %d overlaps another buffer of the same run", i);
    }
  }
}

std::vector<TensorType> TypesOf(const std::vector<BufferType>& buffers) {
  std::vector<TensorType> types;
  types.reserve(buffers.size());
  for (const auto& [dtype, dims] : buffers) types.push_back({dtype, dims});
  return types;
}

}  // namespace

absl::Status Callable::Run(absl::Span<const InputBuffer> inputs,
                           absl::Span<const OutputBuffer> outputs,
                           const RunOptions& options) const {
  return PublicCall([&] {
    const Interruption interruption(options.stop_token, options.deadline);
    const auto run = [&](const Plan& plan) {
      CheckBuffers(inputs, plan.program.feeds, "input");
      CheckBuffers(outputs, plan.program.fetches, "output");
      CheckNoOverlap(inputs, outputs);
      Interruption::Check();
      plan.host ? ExecuteWithHostOps(*session_, plan, inputs, outputs)
                : session_->runner().Execute(plan, inputs, outputs);
    };
    open_ ? open_->WithPlanFor(inputs, run) : run(*plan_);
  });
}

std::vector<TensorType> Callable::input_types() const {
  if (!open_) return TypesOf(plan_->program.feeds);
  std::vector<TensorType> types;
  for (const Request::Feed& feed : open_->request().feeds)
    types.push_back({feed.type.dtype, feed.type.dims});
  return types;
}

std::vector<TensorType> Callable::output_types() const {
  if (!open_) return TypesOf(plan_->program.fetches);
  return sluice::TypesOf(open_->request().fetches);
}

absl::StatusOr<std::vector<TensorType>> Callable::OutputTypesFor(
    absl::Span<const InputBuffer> inputs) const {
  return PublicCall([&] {
    std::vector<TensorType> types = output_types();
    if (open_)
      open_->WithPlanFor(inputs, [&](const Plan& plan) { types = TypesOf(plan.program.fetches); });
    return types;
  });
}

}  // namespace sluice
