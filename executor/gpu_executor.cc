#include "executor/gpu_executor.h"

#include "core/collectives/collectives.h"
#include "core/concurrency/interruption.h"
#include "core/diagnostics/error.h"
#include "core/support/parallel_copy.h"
#include "executor/cuda/executor.h"
#include "executor/cuda/pool.h"
#include "executor/tracing.h"

namespace sluice {
namespace {

// A smaller result costs less to copy than to look up.
constexpr int64_t kMinPinnedBytes = 64 << 10;
// Pinned memory cannot be paged out, so results that a program hoards are ordinary ones.
constexpr int64_t kMaxPinnedResultBytes = 512 << 20;

template <typename Body>
auto Diagnosing(const Body& body, const Segment* segment = nullptr) try {
  return body();
} catch (const cuda::Failure& failure) {
  Diagnostic diagnostic = {
      .code = failure.code(), .message = failure.what(), .help = failure.help()};
  if (segment != nullptr && failure.exchange >= 0) {
    const Exchange& exchange = segment->exchanges[failure.exchange];
    diagnostic.message +=
        ", for a sum of " + ToString(TensorType{exchange.type.dtype, exchange.type.dims});
    throw Error(exchange.blame(diagnostic));
  }
  if (segment != nullptr && failure.launch >= 0)
    throw Error(segment->launches[failure.launch].blame(diagnostic));
  throw Error(diagnostic);
}

cuda::Address AddressOf(const void* pointer) { return reinterpret_cast<cuda::Address>(pointer); }

class GpuMemory final : public DeviceMemory {
 public:
  GpuMemory(cuda::Gpu& gpu, std::shared_ptr<const void> address, int64_t bytes)
      : gpu_(gpu), address_(std::move(address)), bytes_(bytes) {}

  int gpu() const override { return gpu_.number(); }
  const void* address() const override { return address_.get(); }

  const std::byte* OnHost() const override {
    const std::scoped_lock lock(mutex_);
    if (copy_.size() < bytes_) {
      Tensor copy = Tensor::Uninitialized(kU8, {bytes_});
      Diagnosing([&] { gpu_.Download(copy.mutable_bytes(), AddressOf(address())); });
      copy_ = std::move(copy);
    }
    return copy_.bytes().data();
  }

 private:
  cuda::Gpu& gpu_;
  std::shared_ptr<const void> address_;
  int64_t bytes_;
  mutable std::mutex mutex_;
  mutable Tensor copy_;
};

template <typename Words>
Words Describe(const Report<Words>& report, std::span<const cuda::Bytes> operands,
               std::span<const int64_t> sizes) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < operands.size(); ++i) {
    tensors.push_back(report.operands[i].NewTensor(sizes));
    std::ranges::copy(operands[i], tensors.back().mutable_bytes().begin());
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
  RunListener(const Segment& segment, std::span<const int64_t> sizes, ThreadPool& pool,
              const GpuExecutor::Printer& print, std::span<LaunchTotal> totals)
      : segment_(segment), sizes_(sizes), pool_(pool), print_(print), totals_(totals) {
    if (traced_ == nullptr) return;
    first_traced_launch_ = traced_->AddLaunchesOf(segment);
    last_launch_end_ = TracedRun::Clock::now();
  }

  void FailCheck(int64_t check, std::span<const cuda::Bytes> operands) override {
    throw Error(Describe(segment_.checks[check], operands, sizes_));
  }

  // A line that is lost does not fail the run.
  void PrintLine(int64_t line, std::span<const cuda::Bytes> operands) override try {
    print_(Describe(segment_.lines[line], operands, sizes_));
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
  std::span<const int64_t> sizes_;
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

void GpuBuffer::CopyFrom(const DeviceMemory& from, int64_t bytes) const {
  Diagnosing([&] { memory_->gpu().Copy(memory_->address(), AddressOf(from.address()), bytes); });
}

GpuExecutor::GpuExecutor(std::optional<int> gpu, bool uses_graphs, ThreadPool& pool, int threads,
                         const Printer& print)
    : place_(Diagnosing([&] {
        return std::make_shared<cuda::Workplace>(cuda::Gpu::Open(gpu), Interruption::Check);
      })),
      device_blocks_(std::make_shared<cuda::Pool>(place_->gpu, cuda::Memory::Place::kDevice)),
      pinned_blocks_(std::make_shared<cuda::Pool>(place_->gpu, cuda::Memory::Place::kPinned)),
      pool_(pool),
      threads_(threads),
      print_(print) {
  place_->uses_graphs &= uses_graphs;
}

int GpuExecutor::number() const { return place_->gpu.number(); }

Tensor GpuExecutor::NewOnDevice(const BufferType& type) const {
  const GpuBuffer block(Diagnosing([&] { return device_blocks_->Take(type.bytes()); }));
  return Tensor::From(std::make_shared<GpuMemory>(place_->gpu, block.address(), type.bytes()),
                      type.dtype, type.dims);
}

Tensor GpuExecutor::NewPinned(const BufferType& type) const {
  const std::shared_ptr<cuda::Memory> block =
      Diagnosing([&] { return pinned_blocks_->Take(type.bytes()); });
  return Tensor::Over({block, block->pinned()}, type.dtype, type.dims);
}

Tensor GpuExecutor::NewOnHost(const BufferType& type) const {
  const bool is_pinned = type.bytes() >= kMinPinnedBytes &&
                         pinned_blocks_->lent_bytes() + type.bytes() <= kMaxPinnedResultBytes;
  return is_pinned ? NewPinned(type) : Tensor::Uninitialized(type.dtype, type.dims);
}

Tensor GpuExecutor::ToDevice(const Tensor& tensor) const {
  const BufferType type = {tensor.dtype(), tensor.dims()};
  Tensor copy = NewOnDevice(type);
  const cuda::Address to = AddressOf(copy.device_memory()->address());
  const DeviceMemory* from = tensor.device_memory();
  Diagnosing([&] {
    if (from == nullptr || from->gpu() != number()) return place_->gpu.Upload(to, tensor.bytes());
    place_->gpu.Copy(to, AddressOf(from->address()), type.bytes());
  });
  return copy;
}

Tensor GpuExecutor::Pin(const Tensor& tensor) const {
  Tensor copy = NewPinned({tensor.dtype(), tensor.dims()});
  std::ranges::copy(tensor.bytes(), copy.mutable_bytes().begin());
  return copy;
}

Tensor GpuExecutor::Borrow(std::shared_ptr<const void> address, const BufferType& type) const {
  const auto is_on_device = [&] {
    const cuda::Gpu::Use use(place_->gpu);
    return place_->gpu.Locate(address.get(), type.bytes()) == cuda::Gpu::Residence::kDevice;
  };
  if (type.bytes() > 0 && !Diagnosing(is_on_device))
    Fail("bad-buffer", "the address that was given is not in a GPU's memory");
  return Tensor::From(std::make_shared<GpuMemory>(place_->gpu, std::move(address), type.bytes()),
                      type.dtype, type.dims);
}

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

void GpuExecutor::Reserve(const Segment& segment, std::span<const int64_t> sizes) {
  Diagnosing([&] { segment.executable->Reserve(sizes); }, &segment);
}

void GpuExecutor::Run(const Segment& segment, std::span<void* const> ports,
                      std::span<const int64_t> sizes, std::span<LaunchTotal> totals) const {
  RunListener listener(segment, sizes, pool_, print_, totals);
  Diagnosing([&] { segment.executable->Run(ports, sizes, listener); }, &segment);
}

}  // namespace sluice
