#include "compiler/aot/support/instance.h"

#include "compiler/aot/support/message.h"

namespace sluice::support {
namespace {

class Lock {
 public:
  explicit Lock(pthread_mutex_t& mutex) : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
  ~Lock() { pthread_mutex_unlock(&mutex_); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  pthread_mutex_t& mutex_;
};

template <typename T>
void Destroy(const Block<T>& block) {
  for (T& element : block) element.~T();
}

Instance& InstanceOf(const Host* host) { return *static_cast<Instance*>(host->state); }

}  // namespace

Status OutOfMemory() {
  NewError("out-of-memory").Add("there is not enough memory\n");
  return Status::kOutOfMemory;
}

Instance::~Instance() {
  Destroy(tapes_);
  Destroy(variables_);
  Destroy(derived_);
}

bool Instance::Allocate() {
  int64_t plans = 0;
  for (const Function& function : model_.functions) plans += function.plans.size;
  if (!arena_.Reset(model_.arena_bytes) || !buffers_.Reset(model_.buffers) ||
      !tapes_.Construct(model_.tapes) || !variables_.Construct(model_.variables.size) ||
      !derived_.Construct(plans)) {
    return false;
  }
  for (int64_t i = 0; i < model_.variables.size; ++i) {
    const Variable& variable = model_.variables[i];
    Block<char>& bytes = variables_[i].bytes;
    if (!bytes.Reset(variable.bytes)) return false;
    variable.first_value != nullptr ? memcpy(bytes.begin(), variable.first_value, variable.bytes)
                                    : memset(bytes.begin(), 0, variable.bytes);
  }
  return true;
}

Status Instance::Call(const Function& function, int64_t batch, void* const* ports,
                      int64_t& failed_check) {
  const Lock lock(mutex_);
  const Plan* plan = function.plans.begin();
  for (int64_t first = 0; first < batch; first += plan->batch) {
    while (plan->batch > batch - first) ++plan;
    const Status status = Run({function, *plan, ports, first, batch});
    if (status == Status::kOk) continue;
    failed_check = failed_check_;
    if (first > 0 && status == Status::kCheckFailed)
      LastError().Add("  note: positions in the batch count from its row %ld\n", first);
    return status;
  }
  return Status::kOk;
}

Status Instance::Run(const Chunk& chunk) {
  const Plan& plan = chunk.plan;
  const int64_t inputs = chunk.function.inputs;
  int64_t buffers = 0;
  buffers_[buffers++] = arena_.begin();
  for (int64_t port = 0; port < inputs; ++port) {
    buffers_[buffers++] = Present(chunk, port);
    CopyStaged(chunk, port);
  }
  int64_t version = 1;
  for (const VariableUse& use : plan.variables) {
    buffers_[buffers++] = variables_[use.variable].bytes.begin();
    if (!use.is_written) version += variables_[use.variable].version;
  }

  if (plan.derivation != nullptr) {
    Value& derived = derived_[plan.number];
    if (derived.version == 0 && !derived.bytes.Reset(plan.derived_bytes)) return OutOfMemory();
    for (const int64_t offset : plan.derived_offsets) buffers_[buffers++] = &derived.bytes[offset];
    if (derived.version != version) Execute(*plan.derivation, buffers);  // It cannot fail.
    derived.version = version;
  }

  for (int64_t port = inputs; port < plan.ports.size; ++port)
    buffers_[buffers++] = Present(chunk, port);
  if (const Status status = Execute(*plan.run, buffers); status != Status::kOk) return status;
  for (int64_t port = inputs; port < plan.ports.size; ++port) CopyStaged(chunk, port);
  for (const VariableUse& use : plan.variables) variables_[use.variable].version += use.is_written;
  return Status::kOk;
}

void* Instance::Present(const Chunk& chunk, int64_t port) {
  const Port& layout = chunk.function.ports[port];
  if (chunk.plan.batch == chunk.batch) return chunk.ports[port];
  if (layout.groups > 1) return &arena_[chunk.plan.ports[port].staging];
  return static_cast<char*>(chunk.ports[port]) + (chunk.first * layout.row_bytes);
}

void Instance::CopyStaged(const Chunk& chunk, int64_t port) {
  const Port& layout = chunk.function.ports[port];
  if (chunk.plan.batch == chunk.batch || layout.groups == 1) return;
  const int64_t bytes = chunk.plan.batch * layout.row_bytes;
  for (int64_t group = 0; group < layout.groups; ++group) {
    char* staged = &arena_[chunk.plan.ports[port].staging + (group * bytes)];
    char* given = static_cast<char*>(chunk.ports[port]) +
                  (((group * chunk.batch) + chunk.first) * layout.row_bytes);
    port < chunk.function.inputs ? memcpy(staged, given, bytes) : memcpy(given, staged, bytes);
  }
}

Status Instance::Execute(const Code& code, int64_t buffers) {
  for (const void* constant : code.constants) buffers_[buffers++] = const_cast<void*>(constant);
  running_ = &code;
  const Host host = {
      .buffers = buffers_.begin(),
      .kernels = code.kernels.begin(),
      .parallel_for =
          [](const Host* host, KernelFunction kernel, const void* arguments, int64_t tasks,
             int64_t grain) {
            InstanceOf(host).pool_.ParallelFor(kernel, arguments, tasks, grain);
          },
      .print =
          [](const Host* host, int64_t line) {
            Message text;
            text.AddLine(InstanceOf(host).running_->lines[line], host->buffers);
            // A line that is lost does not fail the run.
            [[maybe_unused]] const auto written = write(STDERR_FILENO, text.text(), text.size());
          },
      .record = [](const Host* host, int64_t tape, int64_t index, const void* from, int64_t bytes)
          -> uint8_t { return InstanceOf(host).tapes_[tape].Record(index, from, bytes) ? 1 : 0; },
      .recall = [](const Host* host, int64_t tape, int64_t index, void* to,
                   int64_t bytes) { InstanceOf(host).tapes_[tape].Recall(index, to, bytes); },
      .state = this};
  const int64_t result = code.step(&host);
  if (result == kStepSucceeded) return Status::kOk;
  if (result < 0) return OutOfMemory();
  LastError().Clear();
  LastError().AddFailure(code.checks[result], host.buffers);
  failed_check_ = code.checks[result].number;
  return Status::kCheckFailed;
}

void Instance::GetVariable(int64_t variable, void* to) {
  const Lock lock(mutex_);
  const Block<char>& bytes = variables_[variable].bytes;
  if (bytes.size() > 0) memcpy(to, bytes.begin(), bytes.size());
}

void Instance::SetVariable(int64_t variable, const void* from) {
  const Lock lock(mutex_);
  const Block<char>& bytes = variables_[variable].bytes;
  if (bytes.size() > 0) memcpy(bytes.begin(), from, bytes.size());
  ++variables_[variable].version;
}

}  // namespace sluice::support
