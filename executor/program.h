// What the compiler hands to the executor. Nothing here refers to graphs, MLIR or LLVM.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/diagnostics/diagnostic.h"
#include "core/selection.h"
#include "core/sizes/size_program.h"
#include "core/support/native_abi.h"
#include "core/tensor.h"

namespace sluice {

namespace cuda {
class Executable;
struct Schedule;
}  // namespace cuda

struct BufferType {
  DType dtype;
  Dims dims;

  int64_t bytes() const { return ElementCount(dims) * SizeOf(dtype); }
};

// Positions in a run's table of sizes, which a `SizeProgram` fills.
using SizeEntries = std::vector<int64_t>;

inline Dims LookUp(const SizeEntries& entries, std::span<const int64_t> table) {
  Dims sizes;
  sizes.reserve(entries.size());
  for (const int64_t entry : entries) sizes.push_back(table[entry]);
  return sizes;
}

// Where a tensor lies during a run: so many bytes into one of `Host::buffers`.
struct Placement {
  int64_t buffer = 0;
  int64_t offset = 0;
};

// Something that native code has the host put into words, while its operands are in place.
template <typename Words>
struct Report {
  struct Operand {
    BufferType type;
    Placement placement;
    SizeEntries open_dims;  // If there are any, they replace those of `type`.

    Tensor NewTensor(std::span<const int64_t> sizes) const {
      return Tensor::Uninitialized(type.dtype,
                                   open_dims.empty() ? type.dims : LookUp(open_dims, sizes));
    }
  };
  std::vector<Operand> operands;
  std::function<Words(std::span<const Tensor> operands)> describe;
};
using Check = Report<std::vector<Diagnostic>>;  // When its condition fails.
using Line = Report<std::string>;

// A sum over the replicas.
struct Exchange {
  std::string label;
  BufferType type;
  Placement own;
  Placement sum;
  std::function<Diagnostic(Diagnostic)> blame;  // Adds the user's node.
};

// A call of a user's own kernel.
struct CustomCall {
  std::vector<Check::Operand> operands;  // The result comes last.
  std::function<void(std::span<const Tensor> inputs, Tensor& result)> run;
};

// One call of a kernel, as a profile reports it.
struct Launch {
  std::string kind;
  std::vector<std::string> nodes;               // The user's nodes that it computes.
  std::function<Diagnostic(Diagnostic)> blame;  // Adds the first of them.
  std::function<SourceFrame()> locate;
  int64_t flops = 0;
  int64_t bytes = 0;
};

// A stretch of the computation whose shapes are all known when it starts. It is one native
// function, or one schedule for a GPU.
struct Segment {
  std::vector<int> inputs;  // Slots of the program.
  std::vector<int> outputs;
  std::vector<Tensor> constants;
  int64_t arena_bytes = 0;
  SizeEntries open_buffers;  // The bytes of further temporaries, which depend on the run's sizes.
  int64_t tapes = 0;
  bool has_loops = false;

  StepFunction step = nullptr;
  std::vector<KernelFunction> kernels;
  std::vector<std::shared_ptr<const void>> code;  // Keeps those functions loaded.

  std::vector<Check> checks;
  std::vector<Line> lines;
  std::vector<Exchange> exchanges;
  std::vector<CustomCall> custom_calls;
  std::vector<Launch> launches;

  // For a GPU, the compiler gives the first, and an executor turns it into the second.
  std::shared_ptr<cuda::Schedule> schedule;
  std::shared_ptr<cuda::Executable> executable;
};

// A fetch that is a feed with more rows along one axis, as a key-value cache is. The program does
// not read that feed. It finds the rows in the fetch's buffer, which has room along the axis, and
// writes only the new ones.
struct Extension {
  size_t feed;
  size_t fetch;
  int axis;

  // The rows that the buffer has room for. While that stays the same, so can the buffer. It goes up
  // in ever longer steps, so that all the moves together cost no more than a few copies.
  static symbolic::Size CapacityFor(symbolic::Size rows) {
    constexpr int64_t kFirstStep = 64;
    constexpr int64_t kLastStep = 1 << 16;
    symbolic::Size capacity = Smaller(CeilDiv(rows, kFirstStep) * kFirstStep, 2 * rows);
    // A step counts once there are as many rows.
    for (int64_t step = 4 * kFirstStep; step <= kLastStep; step *= 4)
      capacity = Larger(capacity, Smaller(CeilDiv(rows, step), 2 * (rows / step)) * step);
    return capacity;
  }
};

// What follows a stage of a run: a selector, whose operands are the stage's first fetches.
struct StageEnd {
  support::Selector selector;
  size_t operands;
};

// A compiled run. Its slots are the feeds, the variables, the fetches, and then what is
// precomputed. Variables are written in place, after the last thing that can fail.
struct Program {
  struct Variable {
    BufferType type;
    bool is_written = false;
  };
  std::vector<BufferType> feeds;
  std::vector<Variable> variables;
  std::vector<BufferType> fetches;
  std::vector<Extension> extensions;
  std::optional<StageEnd> stage_end;
  Segment run;

  // If the feeds may have other sizes than above, which are those that it was compiled for.
  struct OpenSizes {
    symbolic::SizeProgram program;  // Its inputs are the sizes of one feed after another.
    std::vector<SizeEntries> fetches;
  };
  std::optional<OpenSizes> open;

  // What is computed from unwritten variables alone, such as their packed forms. `precomputation`
  // makes it, and has to run again only when one of those variables has changed.
  struct Precomputed {
    BufferType type;
    std::string recipe;  // It is equal in the programs of one graph that precompute the same value.
    std::vector<int> sources;  // Positions among `variables`, in rising order.
  };
  std::vector<Precomputed> precomputed;
  std::optional<Segment> precomputation;
};

}  // namespace sluice
