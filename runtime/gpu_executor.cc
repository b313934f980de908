#include "runtime/gpu_executor.h"

#include "core/collectives.h"
#include "core/cuda/executor.h"
#include "core/error.h"
#include "core/interruption.h"
#include "core/support/parallel_copy.h"
#include "runtime/profiling/tracing.h"

namespace sluice {
namespace {

template <typename Body>
auto Diagnosing(const Body& body) try {
  return body();
} catch (const cuda::Failure& failure) {
  throw Error(
      Diagnostic{.code = failure.code(), .message = failure.what(), .help = failure.help()});
}

template <typename Words>
Words Describe(const Report<Words>& report, std::span<const cuda::Bytes> operands) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto& [dtype, dims] = report.operands[i].type;
    std::ranges::copy(
        operands[i],
        tensors.emplace_back(Tensor::Uninitialized(dtype, dims)).mutable_bytes().begin());
  }
  return report.describe(tensors);
}

// The replicas make theirs at their first all-reduce, and keep it.
const cuda::Communicator& TheCommunicator() {
  static const auto* const communicator = new cuda::Communicator(
      ThisReplica().rank, ThisReplica().count, [](std::span<std::byte> identity) {
        collective::Broadcast("NCCL's identity", identity, /*root=*/0);
      });
  return *communicator;
}

class RunListener final : public cuda::Listener {
 public:
  RunListener(const Segment& segment, ThreadPool& pool, const GpuExecutor::Printer& print,
              std::span<LaunchTotal> totals)
      : segment_(segment), pool_(pool), print_(print), totals_(totals) {
    if (traced_ == nullptr) return;
    first_traced_launch_ = traced_->AddLaunchesOf(segment);
    last_launch_end_ = TracedRun::Clock::now();
  }

  void FailCheck(int64_t check, std::span<const cuda::Bytes> operands) override {
    throw Error(Describe(segment_.checks[check], operands));
  }

  // A line that is lost does not fail the run.
  void PrintLine(int64_t line, std::span<const cuda::Bytes> operands) override try {
    print_(Describe(segment_.lines[line], operands));
  } catch (...) {
    return;
  }

  void Poll() override { Interruption::Check(); }

  const cuda::Communicator* Meet(int64_t number) override {
    if (ThisReplica().count == 1) return nullptr;
    const Exchange& exchange = segment_.exchanges[number];
    try {
      collective::AgreeOnSum(exchange.label, exchange.type.dtype, ElementCount(exchange.type.dims));
      return &TheCommunicator();
    } catch (const Error& error) {
      throw Error(exchange.blame(error.diagnostics().front()));
    }
  }

  void CopyOnHost(std::byte* to, cuda::Bytes from) override {
    ParallelCopy(pool_, to, from.data(), std::ssize(from));
  }

  bool is_timed() const override { return traced_ != nullptr || !totals_.empty(); }

  // The device says how long a launch took, and a trace puts them end to end.
  void LaunchDone(int64_t launch, double seconds) override {
    if (launch < std::ssize(totals_)) totals_[launch].Add(seconds);
    if (traced_ == nullptr) return;
    const TracedRun::Clock::time_point start = last_launch_end_;
    last_launch_end_ += std::chrono::duration_cast<TracedRun::Clock::duration>(
        std::chrono::duration<double>(seconds));
    traced_->RecordLaunch(first_traced_launch_ + launch, start, last_launch_end_);
  }

 private:
  const Segment& segment_;
  ThreadPool& pool_;
  const GpuExecutor::Printer& print_;
  std::span<LaunchTotal> totals_;
  TracedRun* traced_ = TracedRun::Current();
  size_t first_traced_launch_ = 0;
  TracedRun::Clock::time_point last_launch_end_;
};

}  // namespace

std::shared_ptr<void> GpuBuffer::address() const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers.
  return {memory_, reinterpret_cast<void*>(memory_->address())};
}

void GpuBuffer::Upload(std::span<const std::byte> from) const {
  Diagnosing([&] { memory_->gpu().Upload(memory_->address(), from); });
}

void GpuBuffer::Download(std::span<std::byte> to) const {
  Diagnosing([&] { memory_->gpu().Download(to, memory_->address()); });
}

GpuExecutor::GpuExecutor(std::optional<int> gpu, ThreadPool& pool, int threads,
                         const Printer& print)
    : place_(Diagnosing([&] {
        return std::make_shared<cuda::Workplace>(cuda::Gpu::Open(gpu), Interruption::Check);
      })),
      pool_(pool),
      threads_(threads),
      print_(print) {}

GpuBuffer GpuExecutor::Allocate(int64_t bytes) const {
  return Diagnosing([&] { return GpuBuffer(std::make_shared<cuda::Memory>(place_->gpu, bytes)); });
}

void GpuExecutor::Load(Segment& segment) const {
  std::vector<cuda::Bytes> constants;
  for (const Tensor& constant : segment.constants) constants.push_back(constant.bytes());
  const std::shared_ptr<cuda::Schedule> schedule = std::move(segment.schedule);
  segment.executable = Diagnosing([&] {
    return std::make_shared<cuda::Executable>(place_, std::move(*schedule), constants, threads_);
  });
}

void GpuExecutor::Reserve(const Segment& segment) {
  Diagnosing([&] { segment.executable->Reserve(); });
}

void GpuExecutor::Run(const Segment& segment, std::span<void* const> ports,
                      std::span<LaunchTotal> totals) const {
  RunListener listener(segment, pool_, print_, totals);
  Diagnosing([&] { segment.executable->Run(ports, listener); });
}

}  // namespace sluice
