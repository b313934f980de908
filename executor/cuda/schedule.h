// What the compiler hands to a GPU's executor for one segment. It is plain data.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace sluice::cuda {

// Every buffer starts at a multiple of this, and so does every tensor in the arena.
inline constexpr int64_t kAlignment = 256;
inline constexpr const char* kEntryName = "kernel";

// A number. If it is negative, it is open, and its complement is an entry of the run's table of
// sizes.
using Amount = int64_t;

inline int64_t ValueOf(Amount amount, std::span<const int64_t> sizes) {
  return amount >= 0 ? amount : sizes[-amount - 1];
}

// Bytes of one of the segment's buffers: the arena, the inputs, the outputs, the open buffers, and
// then the constants.
struct Range {
  int64_t buffer = 0;
  Amount offset = 0;
  Amount bytes = 0;
};

enum class Element : uint8_t { kF16, kBF16, kF32, kF64, kI64 };

// A module with one kernel, and what each of its blocks needs.
struct Ptx {
  std::string text;
  int64_t threads = 1;
  int64_t shared_bytes = 0;

  bool operator==(const Ptx&) const = default;
};

// Its parameters are the addresses of the work's inputs, then those of its outputs, and then, if it
// reads any, that of its first among the schedule's `words`. It may be given spare blocks.
struct KernelCall {
  int64_t module = 0;
  Amount blocks = 1;
  int64_t first_word = -1;
};

// Row-major [batch, m, n] = lhs [batch, m, k] times rhs [batch, k, n]. The inputs are those two,
// and then a bias of n elements if there is one.
struct Gemm {
  struct Operand {
    bool is_transposed = false;
    Amount leading = 0;  // Elements from one stored row to the next.
    Amount batch_stride = 0;
    int64_t alignment = kAlignment;

    auto operator<=>(const Operand&) const = default;
  };

  Element element = Element::kF32;
  Amount batch = 1;
  Amount m = 0;
  Amount n = 0;
  Amount k = 0;
  Operand lhs;
  Operand rhs;
  bool has_bias = false;
  int64_t fallback = 0;  // The module that computes it if the library will not. See fallback.h.

  auto operator<=>(const Gemm&) const = default;
};

// Two of `input`, `filter` and `output` are the work's inputs, and the third is what it computes.
struct Convolution {
  enum class Direction : uint8_t {
    kForward,         // From the input and the filter.
    kInputGradient,   // From the output's gradient and the filter.
    kFilterGradient,  // From the input and the output's gradient.
  };

  Direction direction = Direction::kForward;
  Element element = Element::kF32;
  std::vector<Amount> input;    // [n, spatial..., channels]
  std::vector<int64_t> filter;  // [outputs, window..., channels / groups]
  std::vector<Amount> output;
  std::vector<int64_t> padding;  // The same on both sides.
  std::vector<int64_t> strides;
  std::vector<int64_t> dilations;
  int64_t groups = 1;
  int64_t fallback = 0;

  auto operator<=>(const Convolution&) const = default;
};

// Sends its inputs, a bool and then data, to the host, which looks at them when it next waits.
struct Test {
  int64_t check = 0;
};

// The numbers of a schedule's `gemms` and `convolutions`.
struct GemmCall {
  int64_t gemm = 0;
};
struct ConvolutionCall {
  int64_t convolution = 0;
};

struct Work {
  std::variant<KernelCall, GemmCall, ConvolutionCall, Test> what;
  std::vector<Range> inputs;
  std::vector<Range> outputs;
  int64_t launch = -1;  // Of the segment, for a profile.
};

// Work that needs nothing of the host. It becomes one CUDA graph, in which only what touches the
// same memory keeps its order.
struct Batch {
  std::vector<Work> works;
};

// The host waits for all that came before, and fails the run if a test did. So does each command
// that has to read the device's memory.
struct Settle {};

// A check whose data is too large to send unless it fails.
struct Check {
  int64_t check = 0;
  std::vector<Range> operands;
};

struct Print {
  int64_t line = 0;
  std::vector<Range> operands;
};

struct AllReduce {
  int64_t exchange = 0;
  Element element = Element::kF32;
  Range own;
  Range sum;
};

// Keeps a value as the entry for this iteration of the loop that it is in.
struct Record {
  int64_t tape = 0;
  Range value;
};

struct Recall {
  int64_t tape = 0;
  Range iteration;
  Range result;
};

struct Command;

// A selector of one byte is a bool, and true picks the first. A stray number picks the last.
struct Branch {
  Range selector;
  std::vector<std::vector<Command>> branches;
};

struct Loop {
  Range enter;
  Range again;
  std::vector<Command> body;
};

struct Command {
  std::variant<Batch, Settle, Check, Print, AllReduce, Record, Recall, Branch, Loop> what;
};

struct Schedule {
  // An input or an output. One that is fed or fetched is copied to the arena, or from it, in each
  // run.
  struct Port {
    enum class Kind : uint8_t { kOnDevice, kFed, kFetched };

    Kind kind = Kind::kOnDevice;
    Amount bytes = 0;  // Zero if it is not used.
  };

  std::vector<Port> ports;
  int64_t arena_bytes = 0;
  std::vector<Amount> open_buffers;  // The bytes of each.
  std::vector<Amount> words;  // The open sizes that kernels read. Each run sends their values.
  int64_t tapes = 0;
  bool allows_tf32 = false;

  std::vector<Ptx> modules;
  int64_t copier = -1;  // The module that makes many copies at once, if there are many ports.
  std::vector<Gemm> gemms;
  std::vector<Convolution> convolutions;
  std::vector<Command> commands;
};

// One of the copier's, in whole vectors. Its parameter is the address of a list of them, and each
// has so many blocks.
struct Transfer {
  static constexpr int64_t kVectorBytes = 16;
  static constexpr int64_t kBlocks = 32;

  uint64_t to = 0;
  uint64_t from = 0;
  int64_t vectors = 0;
};

}  // namespace sluice::cuda
