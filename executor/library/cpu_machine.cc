#include "executor/library/machine.h"

namespace sluice::support {
namespace {

class CpuMachine final : public Machine {
 public:
  explicit CpuMachine(ThreadPool& pool) : pool_(pool) {}
  ~CpuMachine() override {
    for (Block<char>& block : blocks_) block.~Block();
  }

  bool Prepare(const Model& model) {
    return blocks_.Construct(model.variables.size + CountVariants(model));
  }

  Status Reserve(int64_t bytes, char*& address) override {
    if (!blocks_[blocks_used_].Reset(bytes)) return OutOfMemory();
    address = blocks_[blocks_used_++].begin();
    return Status::kOk;
  }

  Status Write(char* to, const void* from, int64_t bytes) override {
    from != nullptr ? memcpy(to, from, bytes) : memset(to, 0, bytes);
    return Status::kOk;
  }

  Status Read(void* to, const char* from, int64_t bytes) override {
    if (bytes > 0) memcpy(to, from, bytes);
    return Status::kOk;
  }

  Status Execute(const Code& code, Workspace& workspace, const int64_t* sizes,
                 int64_t& failed_check) override {
    for (const Array<char>& constant : code.constants) workspace.Add(constant.elements);
    running_ = &code;
    const Host host = {
        .kernels = code.kernels.begin(),
        .parallel_for =
            [](const Host* host, KernelFunction kernel, const void* arguments, int64_t tasks,
               int64_t grain) { Of(host).pool_.ParallelFor(kernel, arguments, tasks, grain); },
        .print =
            [](const Host* host, int64_t line) {
              PrintLine(Of(host).running_->lines[line], host->buffers, host->sizes);
            },
        .sizes = sizes,
        .state = this};
    const int64_t result = workspace.Run(code.step, host);
    if (result == kStepSucceeded) return Status::kOk;
    return result < 0 ? OutOfMemory()
                      : ReportFailure(code.checks[result], workspace.buffers().begin(), sizes,
                                      failed_check);
  }

 private:
  static CpuMachine& Of(const Host* host) { return *static_cast<CpuMachine*>(host->state); }

  ThreadPool& pool_;
  Block<Block<char>> blocks_;
  int64_t blocks_used_ = 0;
  const Code* running_ = nullptr;
};

}  // namespace

// See `Model::open`.
extern "C" Status SluiceOpenCpu(const Model& model, ThreadPool& pool, int /*threads*/,
                                Machine*& machine) {
  auto* const cpu = new CpuMachine(pool);
  machine = cpu;
  return cpu != nullptr && cpu->Prepare(model) ? Status::kOk : OutOfMemory();
}

}  // namespace sluice::support
