#include "runtime/executor.h"

#include <chrono>

#include "core/error.h"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;

struct HostState {
  ThreadPool& pool;
  std::span<double> seconds;
  Clock::time_point last_launch_end;
};

void ParallelFor(const Host* host, KernelFunction kernel, const void* arguments, int64_t tasks,
                 int64_t grain) {
  static_cast<HostState*>(host->state)->pool.ParallelFor(kernel, arguments, tasks, grain);
}

void LaunchDone(const Host* host, int64_t launch) {
  HostState& state = *static_cast<HostState*>(host->state);
  if (launch >= std::ssize(state.seconds)) return;
  const Clock::time_point now = Clock::now();
  state.seconds[launch] += std::chrono::duration<double>(now - state.last_launch_end).count();
  state.last_launch_end = now;
}

[[noreturn]] void Report(const Check& check, std::span<void* const> buffers) {
  std::vector<Tensor> operands;
  for (const auto& [type, placement] : check.operands) {
    Tensor& tensor = operands.emplace_back(Tensor::Uninitialized(type.dtype, type.dims));
    const auto* source =
        static_cast<const std::byte*>(buffers[placement.buffer]) + placement.offset;
    std::copy_n(source, type.bytes(), tensor.mutable_bytes().begin());
  }
  throw Error(check.describe(operands));
}

}  // namespace

// The use of a workspace, for one run.
class Executor::Lease {
 public:
  explicit Lease(Executor& executor) : executor_(executor) {
    const std::scoped_lock lock(executor_.mutex_);
    workspace_ = executor_.idle_ ? std::move(executor_.idle_) : std::make_unique<Workspace>();
    executor_.idle_ = std::move(workspace_->next_idle);
  }
  ~Lease() {
    const std::scoped_lock lock(executor_.mutex_);
    workspace_->next_idle = std::move(executor_.idle_);
    executor_.idle_ = std::move(workspace_);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  Workspace& workspace() const { return *workspace_; }

 private:
  Executor& executor_;
  std::unique_ptr<Workspace> workspace_;
};

void Executor::Workspace::Fit(const Segment& segment) {
  if (arena.size() < segment.arena_bytes) {
    arena = Tensor();  // First, so that the old and the new are never held together.
    arena = Tensor::Uninitialized(kU8, {segment.arena_bytes});
  }
  buffers.reserve(1 + segment.inputs.size() + segment.outputs.size() + segment.constants.size());
}

void Executor::Run(const Program& program, SlotAddresses slots, std::span<double> seconds) {
  const Lease lease(*this);
  for (const Step& step : program.steps) {
    RunSegment(std::get<Segment>(step), lease.workspace(), slots, seconds);
  }
}

void Executor::Reserve(const Program& program) {
  const Lease lease(*this);
  for (const Step& step : program.steps) lease.workspace().Fit(std::get<Segment>(step));
}

void Executor::RunSegment(const Segment& segment, Workspace& workspace, SlotAddresses slots,
                          std::span<double> seconds) {
  workspace.Fit(segment);
  std::vector<void*>& buffers = workspace.buffers;
  buffers.assign(1, workspace.arena.mutable_bytes().data());
  for (const int slot : segment.inputs) buffers.push_back(slots(slot));
  for (const int slot : segment.outputs) buffers.push_back(slots(slot));
  for (const Tensor& constant : segment.constants) {
    buffers.push_back(const_cast<std::byte*>(constant.bytes().data()));
  }

  HostState state = {pool_, seconds, seconds.empty() ? Clock::time_point() : Clock::now()};
  const Host host = {buffers.data(), segment.kernels.data(), ParallelFor, LaunchDone, &state};
  const int64_t failed_check = segment.step(&host);
  if (failed_check != kStepSucceeded) Report(segment.checks[failed_check], buffers);
}

}  // namespace sluice
