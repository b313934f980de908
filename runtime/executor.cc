#include "runtime/executor.h"

#include <algorithm>
#include <chrono>

#include "core/collectives.h"
#include "core/error.h"
#include "core/interruption.h"
#include "runtime/profiling/tracing.h"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;

// Whole cache lines.
int64_t Aligned(int64_t bytes) { return (bytes + 63) / 64 * 64; }

struct HostState {
  const Segment& segment;
  std::span<const int64_t> sizes;
  std::vector<support::Tape>& tapes;
  ThreadPool& pool;
  const Executor::Printer& print;
  std::span<LaunchTotal> totals;
  Clock::time_point last_launch_end;
  std::exception_ptr all_reduce_failure;
  TracedRun* traced = TracedRun::Current();
  size_t first_traced_launch = 0;
};

void ParallelFor(const Host* host, KernelFunction kernel, const void* arguments, int64_t tasks,
                 int64_t grain) {
  static_cast<HostState*>(host->state)->pool.ParallelFor(kernel, arguments, tasks, grain);
}

void LaunchDone(const Host* host, int64_t launch) {
  HostState& state = *static_cast<HostState*>(host->state);
  const Clock::time_point now = Clock::now();
  const Clock::time_point start = std::exchange(state.last_launch_end, now);
  if (launch < std::ssize(state.totals))
    state.totals[launch].Add(std::chrono::duration<double>(now - start).count());
  if (state.traced != nullptr)
    state.traced->RecordLaunch(state.first_traced_launch + launch, start, now);
}

template <typename Words>
Words Describe(const Report<Words>& report, void* const* buffers, std::span<const int64_t> sizes) {
  std::vector<Tensor> operands;
  for (const auto& operand : report.operands) {
    Tensor& tensor = operands.emplace_back(operand.NewTensor(sizes));
    const Placement& placement = operand.placement;
    const auto* source =
        static_cast<const std::byte*>(buffers[placement.buffer]) + placement.offset;
    std::copy_n(source, tensor.bytes().size(), tensor.mutable_bytes().begin());
  }
  return report.describe(operands);
}

// Nothing may be thrown through generated code, and a line that is lost does not fail the run.
void Print(const Host* host, int64_t line) try {
  const HostState& state = *static_cast<HostState*>(host->state);
  state.print(Describe(state.segment.lines[line], host->buffers, state.sizes));
} catch (...) {
  return;
}

uint8_t Record(const Host* host, int64_t tape, int64_t index, const void* from, int64_t bytes) {
  return static_cast<HostState*>(host->state)->tapes[tape].Record(index, from, bytes) ? 1 : 0;
}

void Recall(const Host* host, int64_t tape, int64_t index, void* to, int64_t bytes) {
  static_cast<HostState*>(host->state)->tapes[tape].Recall(index, to, bytes);
}

uint8_t AllReduce(const Host* host, int64_t number) try {
  const Exchange& exchange = static_cast<HostState*>(host->state)->segment.exchanges[number];
  const auto at = [&](const Placement& placement) {
    return static_cast<std::byte*>(host->buffers[placement.buffer]) + placement.offset;
  };
  try {
    collective::Sum(exchange.label, exchange.type.dtype, ElementCount(exchange.type.dims),
                    at(exchange.own), at(exchange.sum));
  } catch (const Error& error) {
    throw Error(exchange.blame(error.diagnostics().front()));
  }
  return 1;
} catch (...) {
  static_cast<HostState*>(host->state)->all_reduce_failure = std::current_exception();
  return 0;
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

void Executor::Workspace::Fit(const Segment& segment, std::span<const int64_t> sizes) {
  if (segment.executable) return GpuExecutor::Reserve(segment, sizes);
  int64_t bytes = segment.arena_bytes;
  for (const int64_t entry : segment.open_buffers) bytes += Aligned(sizes[entry]);
  if (arena.size() < bytes) {
    arena = Tensor();  // First, so that the old and the new are never held together.
    // Open sizes often creep up, as a cache does, and new pages are slow to touch.
    arena =
        Tensor::Uninitialized(kU8, {segment.open_buffers.empty() ? bytes : bytes + (bytes / 2)});
  }
  if (std::ssize(tapes) < segment.tapes) tapes.resize(segment.tapes);
  buffers.reserve(1 + segment.inputs.size() + segment.outputs.size() + segment.open_buffers.size() +
                  segment.constants.size());
}

void Executor::UseGpu(std::optional<int> gpu, bool uses_graphs) {
  const std::scoped_lock lock(mutex_);
  if (!gpu_) gpu_ = std::make_unique<GpuExecutor>(gpu, uses_graphs, pool_, threads_, print_);
}

void Executor::Load(Program& program) const {
  if (!gpu_) return;
  if (program.derivation) gpu_->Load(*program.derivation);
  for (Step& step : program.steps) gpu_->Load(std::get<Segment>(step));
}

std::shared_ptr<void> Executor::Allocate(const BufferType& type) const {
  if (gpu_) return gpu_->Allocate(type.bytes()).address();
  const auto tensor = std::make_shared<Tensor>(Tensor::Uninitialized(type.dtype, type.dims));
  return {tensor, tensor->mutable_bytes().data()};
}

void Executor::Run(const Program& program, SlotAddresses slots, std::span<const int64_t> sizes,
                   std::span<LaunchTotal> totals) {
  const Lease lease(*this);
  for (const Step& step : program.steps) {
    RunSegment(std::get<Segment>(step), lease.workspace(), slots, sizes, totals);
  }
}

void Executor::Run(const Segment& segment, SlotAddresses slots) {
  const Lease lease(*this);
  RunSegment(segment, lease.workspace(), slots, {}, {});
}

void Executor::Reserve(const Program& program, std::span<const int64_t> sizes) {
  const Lease lease(*this);
  if (program.derivation) lease.workspace().Fit(*program.derivation, {});
  for (const Step& step : program.steps) lease.workspace().Fit(std::get<Segment>(step), sizes);
}

void Executor::RunSegment(const Segment& segment, Workspace& workspace, SlotAddresses slots,
                          std::span<const int64_t> sizes, std::span<LaunchTotal> totals) {
  if (!gpu_) workspace.Fit(segment, sizes);
  std::vector<void*>& buffers = workspace.buffers;
  buffers.assign(1, workspace.arena.mutable_bytes().data());
  for (const int slot : segment.inputs) buffers.push_back(slots(slot));
  for (const int slot : segment.outputs) buffers.push_back(slots(slot));
  if (gpu_) return gpu_->Run(segment, std::span(buffers).subspan(1), sizes, totals);
  std::byte* next = static_cast<std::byte*>(buffers[0]) + segment.arena_bytes;
  for (const int64_t entry : segment.open_buffers)
    buffers.push_back(std::exchange(next, next + Aligned(sizes[entry])));
  for (const Tensor& constant : segment.constants) {
    buffers.push_back(const_cast<std::byte*>(constant.bytes().data()));
  }

  HostState state = {segment, sizes, workspace.tapes, pool_, print_, totals};
  if (state.traced != nullptr) state.first_traced_launch = state.traced->AddLaunchesOf(segment);
  if (state.traced != nullptr || !totals.empty()) state.last_launch_end = Clock::now();
  const Host host = {buffers.data(),
                     segment.kernels.data(),
                     ParallelFor,
                     LaunchDone,
                     Print,
                     Record,
                     Recall,
                     AllReduce,
                     segment.has_loops ? Interruption::Flag() : nullptr,
                     sizes.data(),
                     &state};
  const int64_t status = segment.step(&host);
  if (status == kStepInterrupted) {
    Interruption::Check();
    Fail("internal", "a loop was stopped for no reason");
  }
  if (status == kStepOutOfMemory) throw std::bad_alloc();
  if (status == kStepAllReduceFailed) std::rethrow_exception(state.all_reduce_failure);
  if (status != kStepSucceeded)
    throw Error(Describe(segment.checks[status], buffers.data(), sizes));
}

}  // namespace sluice
