#include "executor/library/instance.h"

#include "executor/library/message.h"

namespace sluice::support {
namespace {

// `getrandom` is called by number, as an old libc lacks it. Where the kernel refuses it, the clock
// still tells instances apart.
uint64_t FreshSeed() {
#ifdef __x86_64__
  constexpr int kGetRandom = 318;
#else
  constexpr int kGetRandom = 278;
#endif
  uint64_t bits = 0;
  syscall(kGetRandom, &bits, sizeof(bits), 0);
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return bits ^ (static_cast<uint64_t>(now.tv_sec) << 32U) ^ static_cast<uint64_t>(now.tv_nsec);
}

}  // namespace

Status Instance::Start() {
  if (!StartChunk() || !variables_.Construct(model_.variables.size) ||
      !precomputed_.Construct(CountVariants(model_))) {
    return OutOfMemory();
  }
  Status status = model_.open(model_, pool_, threads_, machine_);
  for (int64_t i = 0; i < model_.variables.size && status == Status::kOk; ++i) {
    const Variable& variable = model_.variables[i];
    const uint64_t seed = variable.is_fresh_seed != 0 ? FreshSeed() : 0;
    status = machine_->Reserve(variable.bytes, variables_[i].address);
    if (status == Status::kOk)
      status = SetVariable(i, variable.is_fresh_seed != 0 ? &seed : variable.first_value);
  }
  return status;
}

Status Instance::Call(const Function& function, int64_t batch, void* const* ports,
                      int64_t& failed_check) {
  const Lock lock(mutex_);
  const Variant* variant = function.variants.begin();
  for (int64_t first = 0; first < batch; first += variant->batch) {
    while (variant->batch > batch - first) ++variant;
    const Status status = Run({function, *variant, ports, first, batch}, failed_check);
    if (status == Status::kOk) continue;
    if (first > 0 && status == Status::kCheckFailed)
      LastError().Add("  note: positions in the batch count from its row %ld\n", first);
    return status;
  }
  return Status::kOk;
}

bool Instance::StartChunk() {
  return workspace_.Start({model_.arena_bytes, {}, model_.buffers, model_.tapes}, nullptr);
}

Status Instance::Run(const Chunk& chunk, int64_t& failed_check) {
  const Variant& variant = chunk.variant;
  const int64_t inputs = chunk.function.inputs;
  if (!StartChunk()) return OutOfMemory();
  for (int64_t port = 0; port < inputs; ++port) {
    workspace_.Add(Present(chunk, port));
    CopyStaged(chunk, port);
  }
  if (const Status status = AddState(variant); status != Status::kOk) return status;
  for (int64_t port = inputs; port < variant.ports.size; ++port)
    workspace_.Add(Present(chunk, port));
  const Status status = Execute(variant, nullptr, failed_check);
  for (int64_t port = inputs; port < variant.ports.size && status == Status::kOk; ++port)
    CopyStaged(chunk, port);
  return status;
}

Status Instance::RunStage(const Variant& variant, const int64_t* sizes, Array<void*> inputs,
                          Array<void*> results, int64_t& failed_check) {
  const Workspace::Needs needs = {variant.open->arena_bytes, variant.open->open_buffers,
                                  model_.buffers, model_.tapes};
  if (!workspace_.Start(needs, sizes)) return OutOfMemory();
  for (const void* input : inputs) workspace_.Add(input);
  if (const Status status = AddState(variant); status != Status::kOk) return status;
  for (const void* result : results) workspace_.Add(result);
  workspace_.AddOpenBuffers(needs, sizes);
  return Execute(variant, sizes, failed_check);
}

Status Instance::AddState(const Variant& variant) {
  int64_t version = 1;
  for (const VariableUse& use : variant.variables) {
    workspace_.Add(variables_[use.variable].address);
    if (!use.is_written) version += variables_[use.variable].version;
  }
  if (variant.precomputation == nullptr) return Status::kOk;
  Value& precomputed = precomputed_[variant.number];
  if (precomputed.address == nullptr) {
    const Status status = machine_->Reserve(variant.precomputed_bytes, precomputed.address);
    if (status != Status::kOk) return status;
  }
  for (const int64_t offset : variant.precomputed_offsets)
    workspace_.Add(precomputed.address + offset);
  if (precomputed.version == version) return Status::kOk;
  int64_t no_check = 0;
  const int64_t shared = workspace_.buffers().size;
  const Status status = machine_->Execute(*variant.precomputation, workspace_, nullptr, no_check);
  workspace_.KeepFirstBuffers(shared);
  precomputed.version = status == Status::kOk ? version : 0;
  return status;
}

Status Instance::Execute(const Variant& variant, const int64_t* sizes, int64_t& failed_check) {
  const Status status = machine_->Execute(*variant.run, workspace_, sizes, failed_check);
  if (status != Status::kOk) return status;
  for (const VariableUse& use : variant.variables)
    variables_[use.variable].version += use.is_written;
  return Status::kOk;
}

void* Instance::Present(const Chunk& chunk, int64_t port) {
  const Port& layout = chunk.function.ports[port];
  if (chunk.variant.batch == chunk.batch) return chunk.ports[port];
  if (layout.groups > 1) return workspace_.arena() + chunk.variant.ports[port].staging;
  return static_cast<char*>(chunk.ports[port]) + (chunk.first * layout.row_bytes);
}

void Instance::CopyStaged(const Chunk& chunk, int64_t port) {
  const Port& layout = chunk.function.ports[port];
  if (chunk.variant.batch == chunk.batch || layout.groups == 1) return;
  const int64_t bytes = chunk.variant.batch * layout.row_bytes;
  for (int64_t group = 0; group < layout.groups; ++group) {
    char* staged = workspace_.arena() + chunk.variant.ports[port].staging + (group * bytes);
    char* given = static_cast<char*>(chunk.ports[port]) +
                  (((group * chunk.batch) + chunk.first) * layout.row_bytes);
    port < chunk.function.inputs ? memcpy(staged, given, bytes) : memcpy(given, staged, bytes);
  }
}

Status Instance::GetVariable(int64_t variable, void* to) {
  const Lock lock(mutex_);
  return machine_->Read(to, variables_[variable].address, model_.variables[variable].bytes);
}

Status Instance::SetVariable(int64_t variable, const void* from) {
  const Lock lock(mutex_);
  ++variables_[variable].version;
  return machine_->Write(variables_[variable].address, from, model_.variables[variable].bytes);
}

}  // namespace sluice::support
