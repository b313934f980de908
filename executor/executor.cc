#include "executor/executor.h"

#include <algorithm>
#include <chrono>

#include "core/collectives/collectives.h"
#include "core/concurrency/interruption.h"
#include "core/diagnostics/error.h"
#include "executor/tracing.h"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;

struct HostState {
  const Segment& segment;
  std::span<const int64_t> sizes;
  ThreadPool& pool;
  int threads;
  const Workspaces& workspaces;
  const Executor::Printer& print;
  std::span<LaunchTotal> totals;
  Clock::time_point last_launch_end;
  std::exception_ptr failure;
  TracedRun* traced = TracedRun::Current();
  size_t first_traced_launch = 0;
};

void ParallelFor(const Host* host, KernelFunction kernel, const void* arguments, int64_t tasks,
                 int64_t grain) {
  HostState& state = *static_cast<HostState*>(host->state);
  // With a run on every processor, workers would only take time from those.
  if (state.workspaces.leases() >= state.threads) return kernel(arguments, 0, tasks);
  state.pool.ParallelFor(kernel, arguments, tasks, grain);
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
  static_cast<HostState*>(host->state)->failure = std::current_exception();
  return 0;
}

uint8_t CallCustomKernel(const Host* host, int64_t number) try {
  const HostState& state = *static_cast<HostState*>(host->state);
  const CustomCall& call = state.segment.custom_calls[number];
  std::vector<Tensor> tensors;
  tensors.reserve(call.operands.size());
  for (const auto& [type, placement, open_dims] : call.operands) {
    std::byte* address =
        static_cast<std::byte*>(host->buffers[placement.buffer]) + placement.offset;
    Tensor view = Tensor::Over({std::shared_ptr<void>(), address}, type.dtype,
                               open_dims.empty() ? type.dims : LookUp(open_dims, state.sizes));
    const bool is_input = tensors.size() + 1 < call.operands.size();
    tensors.push_back(is_input ? Tensor::Lent(std::move(view)) : std::move(view));
  }
  call.run(std::span(tensors).first(tensors.size() - 1), tensors.back());
  return 1;
} catch (...) {
  static_cast<HostState*>(host->state)->failure = std::current_exception();
  return 0;
}

// A GPU keeps its temporaries itself.
support::Workspace::Needs NeedsOf(const Segment& segment) {
  const int64_t ports = 1 + std::ssize(segment.inputs) + std::ssize(segment.outputs);
  if (segment.executable) return {.buffers = ports};
  const int64_t open = std::ssize(segment.open_buffers);
  return {segment.arena_bytes,
          {segment.open_buffers.data(), open},
          ports + open + std::ssize(segment.constants),
          segment.tapes};
}

void Start(support::Workspace& workspace, const Segment& segment, std::span<const int64_t> sizes) {
  if (!workspace.Start(NeedsOf(segment), sizes.data())) throw std::bad_alloc();
}

}  // namespace

void Executor::UseGpu(std::optional<int> gpu, bool uses_graphs) {
  const std::scoped_lock lock(mutex_);
  if (!gpu_) gpu_ = std::make_unique<GpuExecutor>(gpu, uses_graphs, pool_, threads_, print_);
  gpu_in_use_ = gpu_.get();
}

void Executor::Load(Program& program) const {
  if (!gpu_) return;
  if (program.precomputation) gpu_->Load(*program.precomputation);
  gpu_->Load(program.run);
}

std::shared_ptr<void> Executor::Allocate(const BufferType& type) const {
  if (gpu_) return gpu_->Allocate(type.bytes()).address();
  const auto tensor = std::make_shared<Tensor>(Tensor::Uninitialized(type.dtype, type.dims));
  return {tensor, tensor->mutable_bytes().data()};
}

void Executor::Run(const Program& program, SlotAddresses slots, std::span<const int64_t> sizes,
                   std::span<LaunchTotal> totals) {
  const Workspaces::Lease lease(workspaces_);
  RunSegment(program.run, lease.workspace(), slots, sizes, totals);
}

void Executor::Run(const Segment& segment, SlotAddresses slots) {
  const Workspaces::Lease lease(workspaces_);
  RunSegment(segment, lease.workspace(), slots, {}, {});
}

void Executor::Reserve(const Program& program, std::span<const int64_t> sizes) {
  const Workspaces::Lease lease(workspaces_);
  const auto reserve = [&](const Segment& segment, std::span<const int64_t> own) {
    if (segment.executable) return GpuExecutor::Reserve(segment, own);
    Start(lease.workspace(), segment, own);
    workspaces_.Keep(lease.workspace().arena_bytes());
  };
  if (program.precomputation) reserve(*program.precomputation, {});
  reserve(program.run, sizes);
}

void Executor::RunSegment(const Segment& segment, support::Workspace& workspace,
                          SlotAddresses slots, std::span<const int64_t> sizes,
                          std::span<LaunchTotal> totals) {
  Start(workspace, segment, sizes);
  for (const int slot : segment.inputs) workspace.Add(slots(slot));
  for (const int slot : segment.outputs) workspace.Add(slots(slot));
  const support::Array<void*> ports = workspace.buffers();
  if (gpu_) return gpu_->Run(segment, {ports.begin() + 1, ports.end()}, sizes, totals);
  workspace.AddOpenBuffers(NeedsOf(segment), sizes.data());
  for (const Tensor& constant : segment.constants) workspace.Add(constant.bytes().data());

  HostState state = {segment, sizes, pool_, threads_, workspaces_, print_, totals};
  if (state.traced != nullptr) state.first_traced_launch = state.traced->AddLaunchesOf(segment);
  if (state.traced != nullptr || !totals.empty()) state.last_launch_end = Clock::now();
  const Host host = {.kernels = segment.kernels.data(),
                     .parallel_for = ParallelFor,
                     .launch_done = LaunchDone,
                     .print = Print,
                     .all_reduce = AllReduce,
                     .interrupt = segment.has_loops ? Interruption::Flag() : nullptr,
                     .sizes = sizes.data(),
                     .custom_call = CallCustomKernel,
                     .state = &state};
  const int64_t status = workspace.Run(segment.step, host);
  if (status == kStepInterrupted) {
    Interruption::Check();
    Fail("internal", "a loop was stopped for no reason");
  }
  if (status == kStepOutOfMemory) throw std::bad_alloc();
  if (status == kStepHostFailed) std::rethrow_exception(state.failure);
  if (status != kStepSucceeded)
    throw Error(Describe(segment.checks[status], workspace.buffers().begin(), sizes));
}

}  // namespace sluice
