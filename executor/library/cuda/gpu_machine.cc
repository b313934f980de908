// Joins the support code to executor/cuda. Unlike the rest of it, this uses the C++ standard
// library, and no exception gets past it.

#include <map>

#include "core/support/parallel_copy.h"
#include "executor/cuda/executor.h"
#include "executor/library/cuda/schedule_format.h"
#include "executor/library/machine.h"
#include "executor/library/message.h"

namespace sluice::support {
namespace {

// The thread's error has the words by then.
struct CheckFailed : std::exception {};

template <typename Body>
Status Guarded(const Body& body) noexcept try {
  body();
  return Status::kOk;
} catch (const CheckFailed&) {
  return Status::kCheckFailed;
} catch (const cuda::Failure& failure) {
  using enum cuda::Failure::Kind;
  NewError(failure.code()).Add("%s\n", failure.what());
  if (!failure.help().empty()) LastError().Add("  help: %s\n", failure.help().c_str());
  if (failure.kind() == kOutOfMemory) return Status::kOutOfMemory;
  return failure.kind() == kFault ? Status::kDeviceFailure : Status::kNoDevice;
} catch (const std::bad_alloc&) {
  return OutOfMemory();
} catch (const std::exception& failure) {
  NewError("device-failure").Add("%s\n", failure.what());
  return Status::kDeviceFailure;
}

cuda::Bytes AsBytes(const void* data, int64_t size) {
  return {static_cast<const std::byte*>(data), static_cast<size_t>(size)};
}

class CallListener final : public cuda::Listener {
 public:
  CallListener(const Code& code, ThreadPool& pool, int64_t& failed_check)
      : code_(code), pool_(pool), failed_check_(failed_check) {}

  void FailCheck(int64_t check, std::span<const cuda::Bytes> operands) override {
    ReportFailure(code_.checks[check], AsBuffers(operands).data(), nullptr, failed_check_);
    throw CheckFailed();
  }

  void PrintLine(int64_t line, std::span<const cuda::Bytes> operands) override {
    support::PrintLine(code_.lines[line], AsBuffers(operands).data(), nullptr);
  }

  // Nothing interrupts a call, and a library has no all-reduce.
  void Poll() override {}
  const cuda::Communicator* Meet(int64_t) override { return nullptr; }

  void CopyOnHost(std::byte* to, cuda::Bytes from) override {
    ParallelCopy(pool_, to, from.data(), std::ssize(from));
  }

 private:
  static std::vector<void*> AsBuffers(std::span<const cuda::Bytes> operands) {
    std::vector<void*> buffers;
    for (const cuda::Bytes operand : operands)
      buffers.push_back(const_cast<std::byte*>(operand.data()));
    return buffers;
  }

  const Code& code_;
  ThreadPool& pool_;
  int64_t& failed_check_;
};

class GpuMachine final : public Machine {
 public:
  // All the code is loaded now, so that what is missing shows at once. The arena grows with the
  // chunks that are used, as the largest may not fit and may never be needed.
  GpuMachine(const Model& model, ThreadPool& pool, int threads)
      : pool_(pool), place_(std::make_shared<cuda::Workplace>(cuda::Gpu::Open(std::nullopt))) {
    for (const Function& function : model.functions) {
      for (const Variant& variant : function.variants) {
        if (variant.precomputation != nullptr) Load(*variant.precomputation, threads);
        Load(*variant.run, threads);
      }
    }
  }

  Status Reserve(int64_t bytes, char*& address) override {
    return Guarded([&] {
      // Null would say that there is none yet.
      const cuda::Memory& block = blocks_.emplace_back(place_->gpu, Max<int64_t>(bytes, 1));
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as numbers.
      address = reinterpret_cast<char*>(block.address());
    });
  }

  Status Write(char* to, const void* from, int64_t bytes) override {
    return Guarded([&] {
      const std::vector<std::byte> zeros(from == nullptr ? bytes : 0);
      place_->gpu.Upload(reinterpret_cast<cuda::Address>(to),
                         AsBytes(from != nullptr ? from : zeros.data(), bytes));
    });
  }

  Status Read(void* to, const char* from, int64_t bytes) override {
    return Guarded([&] {
      place_->gpu.Download({static_cast<std::byte*>(to), static_cast<size_t>(bytes)},
                           reinterpret_cast<cuda::Address>(from));
    });
  }

  Status Execute(const Code& code, Workspace& workspace, const int64_t* /*sizes*/,
                 int64_t& failed_check) override {
    CallListener listener(code, pool_, failed_check);
    // The first buffer is the host's arena.
    const Array<void*> buffers = workspace.buffers();
    return Guarded(
        [&] { executables_.at(&code).Run({buffers.begin() + 1, buffers.end()}, {}, listener); });
  }

 private:
  // Variants that came out the same share their record.
  void Load(const Code& code, int threads) {
    std::vector<cuda::Bytes> constants;
    for (const auto& [data, size] : code.constants) constants.push_back(AsBytes(data, size));
    const auto [entry, is_new] = executables_.try_emplace(
        &code, place_, cuda::Decode(code.schedule.elements), constants, threads);
    entry->second.PlanCalls();
  }

  ThreadPool& pool_;
  std::shared_ptr<cuda::Workplace> place_;
  std::vector<cuda::Memory> blocks_;
  std::map<const Code*, cuda::Executable> executables_;
};

}  // namespace

// See `Model::open`.
extern "C" Status SluiceOpenGpu(const Model& model, ThreadPool& pool, int threads,
                                Machine*& machine) {
  return Guarded([&] {
    machine = new GpuMachine(model, pool, threads);
    if (machine == nullptr) throw std::bad_alloc();
  });
}

}  // namespace sluice::support
