// What a library's C functions forward to, with its tables as the first argument. They check what
// the caller gave. Like all the support code, they are built for the architecture's baseline.

#include "core/support/processors.h"
#include "executor/library/arguments.h"
#include "executor/library/instance.h"
#include "executor/library/message.h"
#include "executor/library/open_call.h"
#include "executor/library/processor.h"

namespace sluice::support {
namespace {

constexpr int kMostThreads = 1024;

Status CheckProcessor(const Model& model) {
  uint64_t lacking = model.features;
  lacking &= ~static_cast<uint64_t>(AvailableFeatures());
  if (lacking == 0) return Status::kOk;
  Message& error = NewError("unsupported-cpu");
  error.Add("the model was compiled for `%s`, but this processor lacks", model.cpu);
  for (const Feature& feature : kFeatures) {
    if ((lacking & 1U) != 0) error.Add(" %s%s", feature.name, lacking > 1 ? "," : "");
    lacking >>= 1U;
  }
  error.Add("\n  help: compile it with `--cpu` naming this processor or an older one\n");
  return Status::kUnsupportedCpu;
}

// The variant for just that size, if there is one.
const Variant* VariantFor(const Function& function, int64_t batch) {
  for (const Variant& variant : function.variants) {
    if (variant.batch == batch) return &variant;
  }
  return nullptr;
}

// An empty batch runs nothing, which would leave an output without rows unwritten.
int64_t SmallestBatch(const Function& function) {
  for (int64_t port = function.inputs; port < function.ports.size; ++port) {
    if (function.ports[port].row_bytes == 0) return 1;
  }
  return 0;
}

Status CheckBatch(const Function& function, size_t batch) {
  const int64_t size = Signed(batch);
  const bool in_chunks = function.largest_batch > 0;
  if (VariantFor(function, size) != nullptr ||
      (in_chunks && size >= SmallestBatch(function) && size <= function.largest_batch)) {
    return Status::kOk;
  }
  Message& error = NewError("unsupported-batch-size");
  error.Add("`%s` was given a batch of %lu, but takes", function.name, batch);
  if (in_chunks) {
    error.Add(" from %ld to %ld rows\n", SmallestBatch(function), function.largest_batch);
  } else {
    for (int64_t i = function.variants.size; i-- > 0;)
      error.Add(" %ld%s", function.variants[i].batch, i > 0 ? " or" : "\n");
    error.Add("  help: compile it with `--batch-sizes` listing this size\n");
  }
  return Status::kBadBatchSize;
}

int64_t BytesOf(const Function& function, int64_t port, int64_t batch) {
  if (const Variant* variant = VariantFor(function, batch)) return variant->ports[port].bytes;
  const Port& layout = function.ports[port];
  return layout.row_bytes > 0 ? layout.groups * batch * layout.row_bytes
                              : function.variants[0].ports[port].bytes;
}

Status CheckBuffers(const Function& function, int64_t batch, void* const* buffers,
                    const size_t* counts) {
  for (int64_t i = 0; i < function.ports.size; ++i) {
    const Port& port = function.ports[i];
    const size_t wanted = BytesOf(function, i, batch) / port.element_bytes;
    if (counts[i] != wanted) {
      return Refuse("bad-buffer", "`%s` is %s, and needs %lu elements here, but its buffer has %lu",
                    port.name, port.type, wanted, counts[i]);
    }
    if (const Status status = CheckBuffer(function, i, buffers, counts); status != Status::kOk)
      return status;
  }
  return Status::kOk;
}

Status FindVariable(const Model& model, const Instance* instance, const char* name,
                    const void* data, size_t bytes, int64_t& index) {
  if (instance == nullptr) return RefuseNull("the instance");
  if (name == nullptr) return RefuseNull("the variable's name");
  for (index = 0; index < model.variables.size; ++index) {
    const Variable& variable = model.variables[index];
    if (strcmp(variable.name, name) != 0) continue;
    if (Signed(bytes) != variable.bytes) {
      return Refuse("bad-buffer", "the variable is %s, and needs %ld bytes, but its buffer has %lu",
                    variable.type, variable.bytes, bytes);
    }
    return data != nullptr || bytes == 0
               ? Status::kOk
               : Refuse("bad-buffer", "the buffer of the variable, %s, is null", variable.type);
  }
  return Refuse("unknown-name",
                "the model keeps no variable `%s`\n  help: its header lists them; one that no "
                "function writes is compiled in as a constant, unless `--settable` names it",
                name);
}

}  // namespace

extern "C" {

void SluiceDestroy(const Model& /*model*/, Instance* instance) {
  if (instance == nullptr) return;
  instance->~Instance();
  free(instance);
}

Status SluiceCreate(const Model& model, Instance** instance, int threads) {
  if (instance == nullptr) return RefuseNull("the place for the instance");
  *instance = nullptr;
  if (threads < 0) return Refuse("invalid-argument", "there cannot be %d threads", threads);
  if (const Status status = CheckProcessor(model); status != Status::kOk) return status;
  if (threads == 0) threads = AvailableProcessors();
  void* memory = Allocate(sizeof(Instance));
  if (memory == nullptr) return OutOfMemory();
  auto* made = new (memory) Instance(model, model.is_threaded ? Min(threads, kMostThreads) : 1);
  if (const Status status = made->Start(); status != Status::kOk) {
    SluiceDestroy(model, made);
    return status;
  }
  *instance = made;
  return Status::kOk;
}

const char* SluiceLastError(const Model& /*model*/) { return LastError().text(); }

// `buffers` and `counts` have an entry for each port. Without a batch, `batch` is one.
Status SluiceCall(const Model& model, Instance* instance, size_t number, size_t batch,
                  void* const* buffers, const size_t* counts, int64_t* failed_check) {
  if (instance == nullptr) return RefuseNull("the instance");
  if (Signed(number) >= model.functions.size)
    return Refuse("invalid-argument", "the model has no function %lu", number);
  const Function& function = model.functions[number];
  Status status = CheckBatch(function, batch);
  if (status == Status::kOk) status = CheckBuffers(function, batch, buffers, counts);
  return status == Status::kOk ? instance->Call(function, batch, buffers, *failed_check) : status;
}

// The same for a function with open sizes. Only an output has a capacity.
Status SluiceCallOpen(const Model& model, Instance* instance, size_t number, void* const* buffers,
                      size_t* const* shapes, const size_t* capacities, int64_t* failed_check) {
  if (instance == nullptr) return RefuseNull("the instance");
  if (Signed(number) >= model.functions.size)
    return Refuse("invalid-argument", "the model has no function %lu", number);
  return CallOpen(*instance, model.functions[number], {buffers, shapes, capacities}, *failed_check);
}

Status SluiceGetVariable(const Model& model, Instance* instance, const char* name, void* data,
                         size_t bytes) {
  int64_t variable = 0;
  const Status status = FindVariable(model, instance, name, data, bytes, variable);
  return status == Status::kOk ? instance->GetVariable(variable, data) : status;
}

Status SluiceSetVariable(const Model& model, Instance* instance, const char* name, const void* data,
                         size_t bytes) {
  int64_t variable = 0;
  const Status status = FindVariable(model, instance, name, data, bytes, variable);
  return status == Status::kOk ? instance->SetVariable(variable, data) : status;
}

}  // extern "C"

}  // namespace sluice::support
