// The fused cells of tf.contrib.rnn. Each gives its intermediates too, and its new state last.

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/primitives/control.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/recurrent_cells.h"
#include "ops/slicing.h"

namespace sluice::tensorflow {
namespace {

Value Affine(Value x, Value h, Value weights, Value bias, int64_t width) {
  const Value joined = Concat({OfRank(x, 2, "the input"), h}, 1);
  return MatMul(joined, OfSizes(weights, {joined.shape()[1].size(), width}, "the weights")) +
         OfSizes(bias, {width}, "the bias");
}

// The last five inputs are the weights, three peepholes and the bias. The second version has
// another order of gates, and other defaults.
Values LstmStep(const Expansion& op, Value x, Value cell, Value h, bool is_second) {
  const std::span<const Value> weights = op.inputs.last(5);
  const int64_t units = OfRank(cell, 2, "the cell state").shape()[1].size();
  const std::vector<Value> gates = Split(
      Affine(x, OfSizes(h, SizesOf(cell), "the state"), weights[0], weights[4], 4 * units), 1, 4);
  LstmCell lstm = {.cell_limit = op.attributes.GetOr("cell_clip", is_second ? 0.0 : 3.0)};
  const auto peephole = [&](size_t i) { return OfSizes(weights[i], {units}, "a peephole"); };
  if (op.attributes.GetOr("use_peephole", false))
    lstm.peepholes = {.input = peephole(1), .forget = peephole(2), .output = peephole(3)};
  const Value forget = is_second ? gates[1] : gates[2] + op.attributes.GetOr("forget_bias", 1.0);
  const auto [open, next, squashed, output] =
      lstm({gates[0], forget, gates[is_second ? 2 : 1], gates[3]}, cell);
  return std::vector{open.input, next, open.forget, open.output, open.candidate, squashed, output};
}

// From the step that the first input gives, all the outputs are zeros.
template <bool kIsSecond>
Values ExpandBlockLstm(const Expansion& op) {
  const Dims sizes = SizesOf(OfRank(op[1], 3, "the input"));
  const Dims state = SizesOf(OfRank(op[2], 2, "the cell state"));
  const Value steps = OfRank(op[0], 0, "the length");
  primitive::AssertInRange(steps, sizes[0] + 1);
  const Dims all = {sizes[0], state[0], state[1]};
  if (sizes[0] == 0) return std::vector(7, Zeros(op, op[1].dtype(), all));

  primitive::LoopBuilder loop(steps > 0);
  const Value cell = loop.Carry(op[2]);
  const Value h = loop.Carry(op[3]);
  const Value x =
      primitive::Gather(primitive::Reshape(op[1], {1, 1, sizes[0], sizes[1] * sizes[2]}),
                        primitive::Reshape(loop.iteration(), {1, 1}));
  Values results = LstmStep(op, primitive::Reshape(x, {sizes[1], sizes[2]}), cell, h, kIsSecond);
  loop.SetSuccessor(cell, results[1]);
  loop.SetSuccessor(h, results.back());
  for (Value& result : results) {
    const Value row = primitive::Reshape(result, {1, ElementCount(state)});
    result = loop.CarryZeros(row.dtype(), {sizes[0], ElementCount(state)});
    loop.SetSuccessor(result, primitive::Scatter(result, primitive::Reshape(loop.iteration(), {1}),
                                                 row, Combine::kReplace));
  }
  loop.Finish(loop.iteration() + 1 < steps);
  for (Value& result : results) result = primitive::Reshape(loop.ResultOf(result), all);
  return results;
}

Values ExpandGru(const Expansion& op) {
  const Value h = OfRank(op[1], 2, "the state");
  const int64_t units = h.shape()[1].size();
  const std::vector<Value> sums = Split(Affine(op[0], h, op[2], op[4], 2 * units), 1, 2);
  const auto candidate = [&](Value reset) { return Affine(op[0], h * reset, op[3], op[5], units); };
  const GruCell::Step step = GruCell()(sums[1], sums[0], candidate, h);
  return std::vector{step.reset, step.update, step.candidate, step.output};
}

constexpr const char* kBlock =
    "i64, T, T, T, T, T, T, T, T -> i:T, cs:T, f:T, o:T, ci:T, co:T, h:T";

const bool kRegistered = RegisterTensorFlowOps({
    {"LSTMBlockCell", "T, T, T, T, T, T, T, T -> i:T, cs:T, f:T, o:T, ci:T, co:T, h:T",
     [](const Expansion& op) { return LstmStep(op, op[0], op[1], op[2], /*is_second=*/false); }},
    {"BlockLSTM", kBlock, ExpandBlockLstm<false>},
    {"BlockLSTMV2", kBlock, ExpandBlockLstm<true>},
    {"GRUBlockCell", "T, T, T, T, T, T -> r:T, u:T, c:T, h:T", ExpandGru},
});

}  // namespace
}  // namespace sluice::tensorflow
