// The gradient ops of the fused cells. They are given the cells' intermediates, and as in
// TensorFlow, they pay no heed to the clipping of the cell state.

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/primitives/control.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

// What the forward op gave, in its order, for one step or for all.
struct Activations {
  Value input, cell, forget, output, candidate, squashed;
};

Activations ActivationsAt(const Expansion& op, size_t first, const Sizes& sizes,
                          const std::function<Value(Value)>& select = std::identity()) {
  const auto at = [&](size_t i) { return select(OfSizes(op[first + i], sizes, "an activation")); };
  return {at(0), at(1), at(2), at(3), at(4), at(5)};
}

class LstmBackward {
 public:
  // The three peepholes are the inputs from `peepholes` on.
  LstmBackward(const Expansion& op, size_t peepholes, Size units, bool is_second)
      : op_(op), peepholes_(peepholes), units_(units), is_second_(is_second) {}

  // The gradients of the earlier cell state, and of the gates' sums.
  std::pair<Value, Value> Step(const Activations& a, Value earlier, Value of_cell,
                               Value of_h) const {
    const Value output = a.output * (1 - a.output) * of_h * a.squashed;
    const Value cell = Peeped(((1 - Square(a.squashed)) * of_h * a.output) + of_cell, output, 2);
    const Value candidate = (1 - Square(a.candidate)) * cell * a.input;
    const Value forget = a.forget * (1 - a.forget) * cell * earlier;
    const Value input = a.input * (1 - a.input) * cell * a.candidate;
    return {
        Peeped(Peeped(cell * a.forget, input, 0), forget, 1),
        Concat({input, is_second_ ? forget : candidate, is_second_ ? candidate : forget, output},
               1)};
  }

  // Its operands have a row for each example and step.
  std::vector<Value> OfPeepholes(Value of_gates, Value earlier, Value cell) const {
    if (!peeps()) return std::vector(3, Zeros(op_, cell.dtype(), {units_}));
    const std::vector<Value> gates = Split(of_gates, 1, 4);
    return {Sum(gates[0] * earlier, 0), Sum(gates[is_second_ ? 1 : 2] * earlier, 0),
            Sum(gates[3] * cell, 0)};
  }

 private:
  bool peeps() const { return op_.attributes.GetOr("use_peephole", false); }

  Value Peeped(Value sum, Value of_gate, size_t peephole) const {
    return peeps() ? sum + (of_gate * OfSizes(op_[peepholes_ + peephole], {units_}, "a peephole"))
                   : sum;
  }

  const Expansion& op_;
  size_t peepholes_;
  Size units_;
  bool is_second_;
};

Values ExpandCellGradient(const Expansion& op) {
  const Sizes state = SizesOf(OfRank(op[1], 2, "the cell state"));
  const LstmBackward lstm(op, 4, state[1], /*is_second=*/false);
  const Activations activations = ActivationsAt(op, 8, state);
  const auto [of_earlier, of_gates] =
      lstm.Step(activations, op[1], OfSizes(op[14], state, "the cell's gradient"),
                OfSizes(op[15], state, "the state's gradient"));
  Values results = lstm.OfPeepholes(of_gates, op[1], activations.cell);
  results.insert(results.begin(), {of_earlier, of_gates});
  return results;
}

template <bool kIsSecond>
Values ExpandBlockGradient(const Expansion& op) {
  const Dims sizes = SizesOf(OfRank(op[1], 3, "the input"));
  const Dims state = SizesOf(OfRank(op[2], 2, "the cell state"));
  const auto [length, batch, units] = std::tuple(sizes[0], state[0], state[1]);
  const Dims all = {length, batch, units};
  const Value steps = OfRank(op[0], 0, "the length");
  primitive::AssertInRange(steps, length + 1);
  const Value weights = OfSizes(op[4], {sizes[2] + units, 4 * units}, "the weights");
  const LstmBackward lstm(op, 5, units, kIsSecond);
  // What each step began with.
  const auto before = [&](Value first, Value later) {
    const Value joined = Concat(
        {ExpandDims(OfSizes(first, state, "the state"), 0), OfSizes(later, all, "an activation")},
        0);
    return Slice(joined, 0, {.stop = length});
  };
  const Value earlier_cells = before(op[2], op[10]);

  Value of_cell = ZerosLike(op[2]);
  Value of_h = of_cell;
  Value of_gates = Zeros(op, op[1].dtype(), {length, batch * 4 * units});
  if (length > 0) {
    primitive::LoopBuilder loop(steps > 0);
    const std::array carried = {loop.Carry(of_cell), loop.Carry(of_h), loop.Carry(of_gates)};
    const Value step = steps - 1 - loop.iteration();
    const auto now = [&](Value x) { return Gather(OfSizes(x, all, "a gradient"), step); };
    const auto [of_earlier, gates] = lstm.Step(ActivationsAt(op, 9, all, now), now(earlier_cells),
                                               carried[0] + now(op[16]), carried[1] + now(op[17]));
    loop.SetSuccessor(carried[0], of_earlier);
    loop.SetSuccessor(carried[1], MatMul(gates, SwapAxes(Slice(weights, 0, {.start = sizes[2]}))));
    loop.SetSuccessor(
        carried[2],
        primitive::Scatter(carried[2], primitive::Reshape(step, {1}),
                           primitive::Reshape(gates, {1, batch * 4 * units}), Combine::kReplace));
    loop.Finish(step > 0);
    of_cell = loop.ResultOf(carried[0]);
    of_h = loop.ResultOf(carried[1]);
    of_gates = loop.ResultOf(carried[2]);
  }

  // Whatever lies past the length is left out, even a NaN.
  const Value is_taken = AlongAxis(primitive::Iota(op.store, length), 0, 3) < steps;
  const auto rows = [&](Value x) {
    return primitive::Reshape(Where(is_taken, x, 0), {length * batch, SizesOf(x).back()});
  };
  of_gates = primitive::Reshape(of_gates, {length * batch, 4 * units});
  const Value of_x = MatMul(of_gates, SwapAxes(Slice(weights, 0, {.stop = sizes[2]})));
  Values results = lstm.OfPeepholes(of_gates, rows(earlier_cells), rows(op[10]));
  results.insert(results.begin(),
                 {primitive::Reshape(of_x, sizes), of_cell, of_h,
                  MatMul(SwapAxes(rows(Concat({op[1], before(op[3], op[15])}, 2))), of_gates)});
  results.push_back(Sum(of_gates, 0));
  return results;
}

Values ExpandGruGradient(const Expansion& op) {
  const Sizes state = SizesOf(OfRank(op[1], 2, "the state"));
  const int64_t inputs = OfRank(op[0], 2, "the input").shape()[1].size();
  const auto given = [&](size_t i) { return OfSizes(op[i], state, "an activation"); };
  const auto [reset, update, candidate, of_h] = std::tuple(given(6), given(7), given(8), given(9));
  // The gradients of the input and of the state that went into an affine map.
  const auto through = [&](Value weights, Value gradient) {
    const Value both = MatMul(
        gradient,
        SwapAxes(OfSizes(weights, {inputs + state[1], SizesOf(gradient)[1]}, "the weights")));
    return std::pair(Slice(both, 1, {.stop = inputs}), Slice(both, 1, {.start = inputs}));
  };
  const Value of_candidate = of_h * (1 - update) * (1 - Square(candidate));
  const auto [x_by_candidate, of_reset_state] = through(op[3], of_candidate);
  const Value of_gates = Concat({of_reset_state * op[1] * reset * (1 - reset),
                                 of_h * (op[1] - candidate) * update * (1 - update)},
                                1);
  const auto [x_by_gates, h_by_gates] = through(op[2], of_gates);
  return std::vector{x_by_gates + x_by_candidate,
                     h_by_gates + (of_reset_state * reset) + (of_h * update), of_candidate,
                     of_gates};
}

constexpr const char* kOfBlock =
    "i64, T, T, T, T, T, T, T, T, T, T, T, T, T, T, T, T, T -> x_grad:T, cs_prev_grad:T, "
    "h_prev_grad:T, w_grad:T, wci_grad:T, wcf_grad:T, wco_grad:T, b_grad:T";

const bool kRegistered = RegisterTensorFlowOps({
    {"LSTMBlockCellGrad",
     "T, T, T, T, T, T, T, T, T, T, T, T, T, T, T, T -> cs_prev_grad:T, dicfo:T, wci_grad:T, "
     "wcf_grad:T, wco_grad:T",
     ExpandCellGradient},
    {"BlockLSTMGrad", kOfBlock, ExpandBlockGradient<false>},
    {"BlockLSTMGradV2", kOfBlock, ExpandBlockGradient<true>},
    {"GRUBlockCellGrad",
     "T, T, T, T, T, T, T, T, T, T -> d_x:T, d_h_prev:T, d_c_bar:T, d_r_bar_u_bar:T",
     ExpandGruGradient},
});

}  // namespace
}  // namespace sluice::tensorflow
