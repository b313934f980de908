// A model as object code, before it is described to the support code and linked.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/aot/description.h"
#include "compiler/aot/row_analysis.h"
#include "compiler/cpu/kernels/target.h"
#include "executor/program.h"

namespace sluice::aot {

// A check or a printed line, with the words that the support code puts around its operands.
struct Wording {
  using Operand = Check::Operand;

  std::string code;  // Of a check's diagnostic.
  std::string message;
  std::vector<Operand> operands;
  std::optional<int64_t> limit;  // Of a check on indices.
  Subject subject;
  std::vector<std::pair<std::string, Operand>> iterations;  // Each loop's name, and its iteration.
};

struct Code {
  std::string step;  // Symbols.
  std::vector<std::string> kernels;
  std::string schedule;  // For a GPU, in place of those.
  std::vector<Tensor> constants;
  int64_t arena_bytes = 0;
  SizeEntries open_buffers;
  int64_t tapes = 0;
  std::vector<Wording> checks;
  std::vector<Wording> lines;
};

// A function, compiled for one batch size, or a stage of one for a range of sizes.
struct Variant {
  int64_t batch = 1;
  std::vector<BufferType> ports;                        // The inputs, then the outputs.
  std::vector<std::pair<const Node*, bool>> variables;  // And whether it writes each.
  std::vector<BufferType> precomputed;
  std::optional<Code> precomputation;
  Code run;
  std::optional<Program::OpenSizes> open;
  int stage = 0;
  std::optional<StageEnd> stage_end;
};

struct CompiledFunction {
  std::vector<Variant> variants;   // By batch, ascending.
  Dims bound_sizes;                // If sizes are open, those of the inputs that are bound.
  std::vector<RowLayout> layouts;  // Of the ports. Empty unless the batch is served in chunks.
};

// Its functions and variables are in the order of the description's.
struct ModelCode {
  LibraryDescription description;
  cpu::Target target;
  bool is_threaded = false;
  std::vector<CompiledFunction> functions;
  std::vector<std::pair<const Node*, Tensor>> variables;
  std::map<std::string, std::string> objects;  // Kernels and steps, by symbol.
};

}  // namespace sluice::aot
