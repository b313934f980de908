// RNN, GRU and LSTM. The inputs' share of every step's gates is one large matrix product, ahead of
// the steps, which then need only the product with the state.

#include "importers/common/arguments.h"
#include "importers/onnx/ops/activations.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/iteration.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/primitives/primitives.h"
#include "ops/recurrent_cells.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialState, kInitialMemory, kPeepholes };

// Each is [batch, hidden]. The first is also the step's output.
using State = std::vector<Value>;

// The weights and settings of one direction.
struct Cell {
  const Invocation& op;
  Value recurrence;      // [hidden, gates * hidden].
  Value recurrent_bias;  // Only where it cannot be added ahead of the steps.
  LstmGates peepholes;
  std::vector<Activation> activations;

  CellFunction Function(size_t activation, bool clips = true) const {
    return [=, this](Value x, Location) {
      const double bound = op.Float("clip", 0);
      return activations[activation](clips && op.Has("clip") ? Clip(x, -bound, bound) : x);
    };
  }
};

State RnnStep(const Cell& cell, const State& state, Value input) {
  return {cell.Function(0)(input + MatMul(state[0], cell.recurrence), {})};
}

State GruStep(const Cell& cell, const State& state, Value input) {
  const Value h = state[0];
  const int64_t hidden = h.shape()[1].size();
  const std::vector<Value> x = Split(input, 1, 3);
  const bool linear_before_reset = cell.op.Flag("linear_before_reset");
  const std::vector<Value> r =
      linear_before_reset ? Split(MatMul(h, cell.recurrence) + cell.recurrent_bias, 1, 3)
                          : Split(MatMul(h, Slice(cell.recurrence, 1, {0, 2 * hidden})), 1, 2);
  const auto candidate = [&](Value reset) {
    return x[2] + (linear_before_reset
                       ? reset * r[2]
                       : MatMul(reset * h, Slice(cell.recurrence, 1, {.start = 2 * hidden})));
  };
  return {
      GruCell{cell.Function(0), cell.Function(1)}(x[0] + r[0], x[1] + r[1], candidate, h).output};
}

State LstmStep(const Cell& cell, const State& state, Value input) {
  // In the order input, output, forget, candidate.
  const std::vector<Value> sums = Split(input + MatMul(state[0], cell.recurrence), 1, 4);
  const LstmCell lstm = {cell.Function(0), cell.Function(1), cell.Function(2, /*clips=*/false),
                         cell.peepholes, cell.op.Flag("input_forget")};
  const LstmCell::Step next = lstm({sums[0], sums[2], sums[3], sums[1]}, state[1]);
  return {next.output, next.cell};
}

struct Kind {
  int64_t gates;
  int states;
  std::vector<std::string> activations;  // The defaults, for one direction.
  State (*step)(const Cell&, const State&, Value);
};

// Each function takes the next of the alphas and betas, if it has a use for them.
std::vector<Activation> Activations(const Invocation& op, const Kind& kind, int64_t direction) {
  const bool given = op.Has("activations");
  const auto& names = given ? op.Get<std::vector<std::string>>("activations") : kind.activations;
  const size_t first = given ? direction * kind.activations.size() : 0;
  const size_t end = first + kind.activations.size();
  if (names.size() < end) Fail("invalid-argument", "`activations` has too few entries");
  const std::vector<double> alphas = op.Floats("activation_alpha");
  const std::vector<double> betas = op.Floats("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<Activation> activations;
  for (size_t i = 0; i < end; ++i) {
    Activation activation = ActivationCalled(names[i]);
    if (activation.parameters > 0 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (activation.parameters > 1 && beta != betas.end()) activation.beta = *beta++;
    if (i >= first) activations.push_back(activation);
  }
  return activations;
}

class Layer {
 public:
  Layer(const Invocation& op, const Kind& kind)
      : op_(op),
        kind_(kind),
        direction_(op.Choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        x_(SwappedForLayout(OfRank(op[kX], 3, "`X`"))),
        batch_(SizeAt(x_, 1)),
        hidden_(ElementCount(Dims{op.Int("hidden_size", op[kR].shape()[-1].size())})) {}

  // The outputs of all steps, then each part of the last state.
  Values Expand() const {
    std::vector<std::vector<Operand>> parts(kind_.states + 1);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const std::vector<Value> results = Run(direction);
      for (size_t i = 0; i < parts.size(); ++i) parts[i].emplace_back(results[i]);
    }
    const Value y = Stack(parts[0], 1);
    Values results = op_.Flag("layout") ? Transpose(y, {2, 0, 1, 3}) : y;
    for (size_t i = 1; i < parts.size(); ++i) results.push_back(SwappedForLayout(Stack(parts[i])));
    return results;
  }

 private:
  // Layout 1 has the batch ahead of the time, and ahead of the direction.
  Value SwappedForLayout(Value x) const { return op_.Flag("layout") ? SwapAxes(x, 0, 1) : x; }

  // One direction's part of an input; zeros if that is left out.
  Value Part(size_t input, int64_t direction, Sizes sizes, const char* role) const {
    if (!op_.HasInput(input)) return Zeros(op_, x_.dtype(), sizes);
    const bool is_state = input == kInitialState || input == kInitialMemory;
    const int axis = is_state && op_.Flag("layout") ? 1 : 0;
    sizes.insert(sizes.begin() + axis, directions_);
    return At(OfSizes(op_[input], sizes, role), axis, direction);
  }

  std::vector<Value> Run(int64_t direction) const {
    const int64_t width = kind_.gates * hidden_;
    const std::vector<Value> biases = Split(Part(kBias, direction, {2 * width}, "`B`"), 0, 2);
    Cell cell = {.op = op_,
                 .recurrence = SwapAxes(Part(kR, direction, {width, hidden_}, "`R`")),
                 .recurrent_bias = biases[1],
                 .activations = Activations(op_, kind_, direction)};
    if (op_.HasInput(kPeepholes)) {
      const std::vector<Value> parts =
          Split(Part(kPeepholes, direction, {3 * hidden_}, "`P`"), 0, 3);
      cell.peepholes = {.input = parts[0], .forget = parts[2], .output = parts[1]};
    }
    const Value weights = SwapAxes(Part(kW, direction, {width, x_.shape()[2].size()}, "`W`"));
    const Value bias = op_.Flag("linear_before_reset") ? biases[0] : biases[0] + biases[1];
    std::vector<Value> sequences = {MatMul(x_, weights) + bias};
    if (op_.HasInput(kLengths)) sequences.push_back(LiveSteps());

    State state;
    for (int i = 0; i < kind_.states; ++i) {
      state.push_back(Part(kInitialState + i, direction, {batch_, hidden_}, "the initial state"));
    }
    const auto step = [&](State& carried, const std::vector<Value>& now) {
      const State next = kind_.step(cell, carried, now[0]);
      for (size_t i = 0; i < next.size(); ++i)
        carried[i] = now.size() == 1 ? next[i] : Where(now[1], next[i], carried[i]);
      return carried;
    };
    const bool reverse = direction == 1 || direction_ == "reverse";
    Value outputs = Iterate(op_, state, sequences, {SizesOf(state[0])}, reverse, step)[0];
    if (sequences.size() > 1) {
      outputs = Where(sequences[1], outputs, 0);
      // As in ONNX Runtime, an empty sequence ends with zeros rather than its initial state.
      for (Value& part : state) part = Where(ExpandDims(op_[kLengths], 1) > 0, part, 0);
    }
    state.insert(state.begin(), outputs);
    return state;
  }

  // [time, batch, 1]: whether a step is within its sample's length. Others leave the state alone.
  Value LiveSteps() const {
    const Value lengths = Cast(OfSizes(op_[kLengths], {batch_}, "`sequence_lens`"), kI64);
    primitive::AssertInRange(lengths, SizeAt(x_, 0) + 1);
    return ExpandDims(ExpandDims(Positions(x_, 0), 1) < lengths, 2);
  }

  const Invocation& op_;
  const Kind& kind_;
  std::string_view direction_;
  int64_t directions_;
  Value x_;  // [time, batch, features].
  Size batch_;
  int64_t hidden_;
};

auto Recurrent(Kind kind) {
  return [kind = std::move(kind)](const Invocation& op) { return Layer(op, kind).Expand(); };
}

const std::string kShared =
    "activation_alpha activation_beta activations clip direction hidden_size layout "
    "output_sequence";

const bool kRegistered = RegisterOnnxOps({
    {"RNN", 1, "T, T, T, T?, i32?, T? -> T, T", kShared, Recurrent({1, 1, {"Tanh"}, RnnStep})},
    {"GRU", 3, "T, T, T, T?, i32?, T? -> T, T", kShared + " linear_before_reset",
     Recurrent({3, 1, {"Sigmoid", "Tanh"}, GruStep})},
    {"LSTM", 1, "T, T, T, T?, i32?, T?, T?, T? -> T, T, T", kShared + " input_forget",
     Recurrent({4, 2, {"Sigmoid", "Tanh", "Tanh"}, LstmStep})},
});

}  // namespace
}  // namespace sluice::onnx
