#include "executor/library/open_call.h"

#include "executor/library/arguments.h"

namespace sluice::support {
namespace {

// Far beyond any memory, and far from overflowing.
constexpr int64_t kMostBytes = int64_t{1} << 50;

// A product that stays at `kMostBytes` once it is there, unless a factor is zero.
int64_t Times(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kMostBytes : Min(product, kMostBytes);
}

class OpenCall {
 public:
  OpenCall(Instance& instance, const Function& function, const OpenArguments& arguments)
      : instance_(instance), function_(function), arguments_(arguments) {}
  ~OpenCall() {
    for (int64_t i = 0; i < owned_count_; ++i) free(owned_[i]);
  }
  OpenCall(const OpenCall&) = delete;
  OpenCall& operator=(const OpenCall&) = delete;

  Status Run(int64_t& failed_check) {
    const Model& model = instance_.model();
    if (!table_.Reset(model.sizes) || !counts_.Reset(function_.ports.size) ||
        !inputs_.Reset(model.buffers) || !results_.Reset(model.buffers) ||
        !owned_.Reset(function_.stages * (model.buffers + 1)))
      return OutOfMemory();
    Status status = TakeInputs();
    for (int64_t stage = 0; status == Status::kOk; ++stage) {
      const Variant* variant = VariantFor(stage);
      if (variant == nullptr) return RefuseSizes(stage);
      const bool is_last = variant->open->selector == Selector::kNone;
      status = is_last ? TakeOutputs(*variant->open) : AllocateResults(*variant->open);
      if (status != Status::kOk) break;
      status = instance_.RunStage(*variant, table_.begin(), {inputs_.begin(), input_count_},
                                  {results_.begin(), variant->open->results.size}, failed_check);
      if (is_last || status != Status::kOk) break;
      status = EndStage(*variant->open);
    }
    return status;
  }

 private:
  Status TakeInputs() {
    for (int64_t i = 0; i < function_.inputs; ++i) {
      const Port& port = function_.ports[i];
      if (port.rank > 0 && arguments_.shapes[i] == nullptr)
        return Refuse("bad-buffer", "the shape of `%s` is null", port.name);
      int64_t count = port.parts;
      for (int64_t axis = 0; axis < port.rank; ++axis)
        count = Times(count, table_[given_++] = Signed(arguments_.shapes[i][axis]));
      if (count == kMostBytes)
        return Refuse("bad-buffer", "the shape of `%s` is too large", port.name);
      counts_[i] = count;
      inputs_[input_count_++] = arguments_.buffers[i];
      const Status status = CheckBuffer(function_, i, arguments_.buffers, counts_.begin());
      if (status != Status::kOk) return status;
    }
    for (const int64_t size : function_.bound_sizes) table_[given_++] = size;
    return Status::kOk;
  }

  // It leaves the table filled for that variant.
  const Variant* VariantFor(int64_t stage) const {
    for (const Variant& variant : function_.variants) {
      const Array<SizeInstruction>& instructions = variant.open->instructions;
      if (variant.open->stage == stage &&
          FillSizes(instructions.begin(), instructions.size, table_.begin(), given_))
        return &variant;
    }
    return nullptr;
  }

  Status RefuseSizes(int64_t stage) const {
    Message& error = NewError("unsupported-sizes");
    error.Add("`%s` has no code for these sizes", function_.name);
    if (stage > 0) error.Add(", and a size of %ld that comes from their data", table_[given_ - 2]);
    error.Add("\n");
    for (int64_t i = 0; i < function_.inputs; ++i) {
      const Port& port = function_.ports[i];
      error.Add("  note: `%s` is %s, and was given [", port.name, port.type);
      for (int64_t axis = 0; axis < port.rank; ++axis)
        error.Add("%s%lu", axis > 0 ? ", " : "", arguments_.shapes[i][axis]);
      error.Add("]\n");
    }
    error.Add(
        "  help: `sluice check` on the model, with these shapes, names an op that they do not "
        "suit\n");
    return Status::kBadBatchSize;
  }

  int64_t BytesOf(const Result& result) const {
    int64_t bytes = result.element_bytes;
    for (const int64_t entry : result.dims) bytes = Times(bytes, table_[entry]);
    return bytes;
  }

  // All shapes are written first, so that one failed call tells the caller what to allocate.
  Status TakeOutputs(const OpenSizes& open) {
    for (int64_t i = function_.inputs; i < function_.ports.size; ++i) {
      const Result& result = open.results[i - function_.inputs];
      for (int64_t axis = 0; axis < result.dims.size && arguments_.shapes[i] != nullptr; ++axis)
        arguments_.shapes[i][axis] = table_[result.dims[axis]];
      counts_[i] = BytesOf(result) / function_.ports[i].element_bytes;
      results_[i - function_.inputs] = arguments_.buffers[i];
    }
    for (int64_t i = function_.inputs; i < function_.ports.size; ++i) {
      if (counts_[i] > arguments_.capacities[i]) {
        Refuse("small-buffer", "`%s` has %lu elements here, but its buffer has room for %lu",
               function_.ports[i].name, counts_[i], arguments_.capacities[i]);
        return Status::kSmallBuffer;
      }
      const Status status = CheckBuffer(function_, i, arguments_.buffers, counts_.begin());
      if (status != Status::kOk) return status;
    }
    return Status::kOk;
  }

  Status AllocateResults(const OpenSizes& open) {
    for (int64_t i = 0; i < open.results.size; ++i) {
      results_[i] = owned_[owned_count_++] = Allocate(BytesOf(open.results[i]));
      if (results_[i] == nullptr) return OutOfMemory();
    }
    return Status::kOk;
  }

  Status EndStage(const OpenSizes& open) {
    Block<int64_t> selected;
    if (!RunSelector(open.selector, results_.begin(), table_[given_], selected))
      return OutOfMemory();
    table_[given_ + 1] = 0;
    given_ += 2;
    for (int64_t i = open.operands; i < open.results.size; ++i)
      inputs_[input_count_++] = results_[i];
    inputs_[input_count_++] = owned_[owned_count_++] = selected.Release();
    return Status::kOk;
  }

  Instance& instance_;
  const Function& function_;
  const OpenArguments& arguments_;
  Block<int64_t> table_;
  int64_t given_ = 0;     // The entries that no instruction makes.
  Block<size_t> counts_;  // Of the ports' elements.
  Block<void*> inputs_;   // With what the stages have handed on.
  int64_t input_count_ = 0;
  Block<void*> results_;
  Block<void*> owned_;
  int64_t owned_count_ = 0;
};

}  // namespace

Status CallOpen(Instance& instance, const Function& function, const OpenArguments& arguments,
                int64_t& failed_check) {
  const Lock lock(instance.mutex());
  return OpenCall(instance, function, arguments).Run(failed_check);
}

}  // namespace sluice::support
