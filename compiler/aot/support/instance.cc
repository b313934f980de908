#include "compiler/aot/support/instance.h"

#include "compiler/aot/support/message.h"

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
  if (!arena_.Reset(model_.arena_bytes) || !buffers_.Reset(model_.buffers) ||
      !variables_.Construct(model_.variables.size) ||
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

Status Instance::Run(const Chunk& chunk, int64_t& failed_check) {
  const Variant& variant = chunk.variant;
  const int64_t inputs = chunk.function.inputs;
  int64_t buffers = 0;
  buffers_[buffers++] = arena_.begin();
  for (int64_t port = 0; port < inputs; ++port) {
    buffers_[buffers++] = Present(chunk, port);
    CopyStaged(chunk, port);
  }
  if (const Status status = AddState(variant, buffers); status != Status::kOk) return status;
  for (int64_t port = inputs; port < variant.ports.size; ++port)
    buffers_[buffers++] = Present(chunk, port);
  const Status status = Execute(variant, buffers, nullptr, failed_check);
  for (int64_t port = inputs; port < variant.ports.size && status == Status::kOk; ++port)
    CopyStaged(chunk, port);
  return status;
}

Status Instance::RunStage(const Variant& variant, const int64_t* sizes, Array<void*> inputs,
                          Array<void*> results, int64_t& failed_check) {
  const auto lines = [](int64_t bytes) { return (bytes / kCacheLine) + 1; };
  int64_t needed = lines(variant.open->arena_bytes);
  for (const int64_t entry : variant.open->open_buffers) {
    if (__builtin_add_overflow(needed, lines(sizes[entry]), &needed)) return OutOfMemory();
  }
  if (needed > INT64_MAX / (2 * kCacheLine)) return OutOfMemory();
  // Sizes often creep up, and new pages are slow to touch.
  if (arena_.size() < needed * kCacheLine) {
    Block<char> larger;
    if (!larger.Reset((needed + (needed / 2)) * kCacheLine)) return OutOfMemory();
    arena_.Swap(larger);
  }
  int64_t buffers = 0;
  buffers_[buffers++] = arena_.begin();
  for (void* input : inputs) buffers_[buffers++] = input;
  if (const Status status = AddState(variant, buffers); status != Status::kOk) return status;
  for (void* result : results) buffers_[buffers++] = result;
  char* next = arena_.begin() + (lines(variant.open->arena_bytes) * kCacheLine);
  for (const int64_t entry : variant.open->open_buffers) {
    buffers_[buffers++] = next;
    next += lines(sizes[entry]) * kCacheLine;
  }
  return Execute(variant, buffers, sizes, failed_check);
}

Status Instance::AddState(const Variant& variant, int64_t& buffers) {
  int64_t version = 1;
  for (const VariableUse& use : variant.variables) {
    buffers_[buffers++] = variables_[use.variable].address;
    if (!use.is_written) version += variables_[use.variable].version;
  }
  if (variant.precomputation == nullptr) return Status::kOk;
  Value& precomputed = precomputed_[variant.number];
  if (precomputed.address == nullptr) {
    const Status status = machine_->Reserve(variant.precomputed_bytes, precomputed.address);
    if (status != Status::kOk) return status;
  }
  for (const int64_t offset : variant.precomputed_offsets)
    buffers_[buffers++] = precomputed.address + offset;
  if (precomputed.version == version) return Status::kOk;
  int64_t no_check = 0;
  const Status status =
      machine_->Execute(*variant.precomputation, buffers_.begin(), buffers, nullptr, no_check);
  precomputed.version = status == Status::kOk ? version : 0;
  return status;
}

Status Instance::Execute(const Variant& variant, int64_t buffers, const int64_t* sizes,
                         int64_t& failed_check) {
  const Status status =
      machine_->Execute(*variant.run, buffers_.begin(), buffers, sizes, failed_check);
  if (status != Status::kOk) return status;
  for (const VariableUse& use : variant.variables)
    variables_[use.variable].version += use.is_written;
  return Status::kOk;
}

void* Instance::Present(const Chunk& chunk, int64_t port) {
  const Port& layout = chunk.function.ports[port];
  if (chunk.variant.batch == chunk.batch) return chunk.ports[port];
  if (layout.groups > 1) return &arena_[chunk.variant.ports[port].staging];
  return static_cast<char*>(chunk.ports[port]) + (chunk.first * layout.row_bytes);
}

void Instance::CopyStaged(const Chunk& chunk, int64_t port) {
  const Port& layout = chunk.function.ports[port];
  if (chunk.variant.batch == chunk.batch || layout.groups == 1) return;
  const int64_t bytes = chunk.variant.batch * layout.row_bytes;
  for (int64_t group = 0; group < layout.groups; ++group) {
    char* staged = &arena_[chunk.variant.ports[port].staging + (group * bytes)];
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
