// What the compiler tells the support code about its model. Every field is eight bytes, so the
// compiler writes these records without knowing the target's rules of layout.

#pragma once

#include "core/support/selectors.h"
#include "core/support/size_table.h"
#include "executor/step/workspace.h"

namespace sluice {
class ThreadPool;
}  // namespace sluice

namespace sluice::support {

class Machine;

// What every C function returns. The numbers are frozen.
enum class Status : int {  // NOLINT(performance-enum-size): it is a C enum at the interface.
  kOk = 0,
  kBadArgument = 1,
  kBadBatchSize = 2,
  kCheckFailed = 3,
  kOutOfMemory = 4,
  kUnsupportedCpu = 5,
  kNoDevice = 6,
  kDeviceFailure = 7,
  kSmallBuffer = 8,
};

// A tensor that a message shows. On a GPU, each operand of a report is a buffer of its own.
struct Operand {
  const char* dtype;  // "f32", "u8", "bool".
  int64_t element_bytes;
  Array<int64_t> dims;
  int64_t is_open;  // Its `dims` are then entries of the run's table of sizes.
  int64_t buffer;
  int64_t offset;
};

// The iteration of a loop that a check is in.
struct LoopIteration {
  const char* loop;
  Operand iteration;
};

// What a failed check says of its operands.
enum class Shown : int64_t {  // NOLINT(performance-enum-size): every field is eight bytes.
  kValues,
  kIndexOutOfRange,
  kZeroDivisor,
};

// The words of a failed check or of a printed line, which go around its operands.
struct Report {
  const char* before;
  Array<Operand> operands;
  Shown shown;
  int64_t limit;  // Of the indices.
  const char* after;
  Array<LoopIteration> iterations;
  int64_t number;  // Of a check, among those of the library's description.
};

// A segment. Its buffers are the arena, the inputs, the variables, what is precomputed, for a run
// the outputs, any open buffers, and then the constants.
struct Code {
  StepFunction step;
  Array<KernelFunction> kernels;
  Array<char> schedule;  // For a GPU, in place of those two.
  Array<Array<char>> constants;
  Array<Report> checks;
  Array<Report> lines;
};

// An input or an output in one variant.
struct Extent {
  int64_t bytes;
  int64_t staging;  // Where in the arena its rows are gathered, if they lie apart in the buffer.
};

struct VariableUse {
  int64_t variable;
  int64_t is_written;
};

// A tensor that a variant with open sizes gives.
struct Result {
  int64_t element_bytes;
  Array<int64_t> dims;  // Entries of the table of sizes.
};

// What a variant with open sizes has besides. Its table starts with the sizes of the inputs, then
// the function's `bound_sizes`, then for each earlier stage its count and a zero. What those stages
// have handed on follows the inputs among its buffers.
struct OpenSizes {
  int64_t stage;
  Array<SizeInstruction> instructions;
  int64_t arena_bytes;
  Array<int64_t> open_buffers;  // Entries, which give their bytes.
  Array<Result> results;
  Selector selector;  // Unless it is the last stage, its first so many results go to this.
  int64_t operands;
};

// A function, compiled for one batch size, or a stage of one for a range of sizes.
struct Variant {
  int64_t number;  // Among all those of the model.
  int64_t batch;
  Array<Extent> ports;
  Array<VariableUse> variables;
  Array<int64_t> precomputed_offsets;  // In a block of `precomputed_bytes`.
  int64_t precomputed_bytes;
  const Code* precomputation;  // Null if nothing is precomputed.
  const Code* run;
  const OpenSizes* open;  // Null if it has a batch size.
};

// Where the batch is served in chunks, a buffer is `groups` runs of one row after another.
struct Port {
  const char* name;
  const char* type;
  int64_t element_bytes;
  int64_t groups;
  int64_t row_bytes;  // Zero if it has no rows.
  int64_t rank;
  int64_t parts;  // So many of what is counted make an element: a c64 is two floats.
};

struct Function {
  const char* name;
  Array<Port> ports;  // The inputs, then the outputs.
  int64_t inputs;
  Array<Variant> variants;  // The largest batch first.
  int64_t largest_batch;    // Of those that are served in chunks; zero if none is.
  Array<int64_t> bound_sizes;
  int64_t stages;  // At most.
};

struct Variable {
  const char* name;
  const char* type;
  int64_t bytes;
  const void* first_value;  // Null for zeros.
  int64_t is_fresh_seed;    // Each instance draws its first value.
};

struct Model {
  // Whatever it returns, a machine that it has made is the caller's to delete.
  Status (*open)(const Model& model, ThreadPool& pool, int threads, Machine*& machine);
  const char* cpu;
  int64_t features;  // A bit for each entry of `kFeatures`.
  int64_t is_threaded;
  Array<Function> functions;
  Array<Variable> variables;
  // The most that any variant needs of the host.
  int64_t arena_bytes;
  int64_t buffers;
  int64_t tapes;
  int64_t sizes;
};

}  // namespace sluice::support
