#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/device.h"
#include "core/diagnostics/diagnostic.h"
#include "core/shape.h"

namespace sluice {

// What a compiled library says of itself. It can be read without running any of its code.
struct LibraryDescription {
  struct Port {
    std::string name;    // A signature's key, or else the same as `tensor`.
    std::string tensor;  // Its name in the graph.
    DType dtype = DType::kUnknown;
    int batch_axis = -1;      // The axis whose size is a multiple of the batch, if there is one.
    std::vector<Dims> sizes;  // For each of the function's `batch_sizes`.
    Subject definition;       // Of an input.
  };
  // An input whose value was compiled in.
  struct Binding {
    std::string name;
    std::string tensor;
    DType dtype = DType::kUnknown;
    std::string value;   // As text, which is abridged. Empty if it was left at its default.
    std::string digest;  // Of the whole value.
  };
  struct Function {
    std::string name;  // The signature's, or "run".
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    std::vector<std::string> targets;
    std::vector<Binding> bindings;
    std::vector<std::string> unused_inputs;  // Placeholders of the graph that it does not need.
    // Those that have code of their own, ascending. Just one for a function without a batch.
    std::vector<int64_t> batch_sizes;
    int64_t largest_batch = 0;  // Of those that are served in chunks; zero if none is.
    // Whether each call gives its inputs' shapes, and is told its outputs'. There is then no batch,
    // and a port has one list of sizes, with -1 for each that varies.
    bool has_open_sizes = false;
    bool is_partial = false;  // Some sizes that the model may take were left without code.

    bool has_batch() const;
    bool Takes(int64_t batch) const;
    // With sizes such as "batch" and "4*batch".
    TensorType TypeOf(const Port& port) const;
    // For a batch that it takes.
    Dims SizesOf(const Port& port, int64_t batch) const;
  };
  struct Variable {
    std::string name;
    TensorType type;
  };

  std::string name;          // What its C names start with.
  std::string architecture;  // "x86-64" or "aarch64".
  std::string cpu;
  std::vector<std::string> features;  // What the processor must have.
  Device device = Device::kCpu;
  bool allow_tf32 = false;
  bool allow_bf16 = false;
  int64_t weight_bytes = 0;
  std::vector<Function> functions;
  std::vector<Variable> variables;  // Those that an instance keeps.
  std::vector<Subject> checks;      // The nodes that can fail a call.
};

}  // namespace sluice
