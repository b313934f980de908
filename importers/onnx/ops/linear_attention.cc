// The layers of language models that carry a state of fixed size from one call to the next.

#include <cmath>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/iteration.h"
#include "importers/onnx/ops/registry.h"
#include "ops/by_sizes.h"
#include "ops/picking.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

Values ExpandCausalConvWithState(const Invocation& op) {
  const Value x = OfRank(op[0], 3, "the input");
  const Size channels = SizeAt(x, 1);
  const Size length = SizeAt(x, 2);
  const int64_t taps = SizeAt(OfRank(op[1], 3, "the weight"), 2);
  const int64_t dilation = op.Int("dilation", 1);
  if (taps < 1 || dilation < 1)
    Fail("invalid-argument", "cannot convolve with %s, %d apart", CountOf(taps, "tap"), dilation);
  const int64_t history = ElementCount(Dims{taps - 1, dilation});
  const Sizes past = {SizeAt(x, 0), channels, history};
  const Value samples = Concat(
      {op.HasInput(3) ? OfSizes(op[3], past, "the past state") : Zeros(op, x.dtype(), past), x}, 2);
  const Value present = SliceBySizes(samples, 2, length, length + history);
  if (length == 0) return std::vector{x, present};

  const Value windows = primitive::Windows(AtLeastF32(samples), 2, taps, 1, dilation);
  Value y = Sum(windows * AtLeastF32(OfSizes(op[1], {channels, 1, taps}, "the weight")), 3);
  if (op.HasInput(2)) y += ExpandDims(AtLeastF32(OfSizes(op[2], {channels}, "the bias")), 1);
  if (op.Choice("activation", {"none", "silu", "swish"}) != "none") y *= Sigmoid(y);
  return std::vector{As(y, x.dtype()), present};
}

// Each head's state is a matrix, [key features, value features]. A token decays it, adds the outer
// product of its key and its value, and reads it with its queries.
class LinearAttention {
 public:
  explicit LinearAttention(const Invocation& op)
      : op_(op),
        batch_(SizeAt(OfRank(op[kQuery], 3, "the query"), 0)),
        time_(SizeAt(op[kQuery], 1)),
        query_heads_(op.Get<int64_t>("q_num_heads")),
        key_heads_(op.Get<int64_t>("kv_num_heads")),
        heads_(op.Flag("v_num_heads") ? op.Int("v_num_heads", 0) : key_heads_) {
    if (key_heads_ < 1 || query_heads_ < 1 || heads_ < 1 || heads_ % key_heads_ != 0 ||
        (op.Flag("v_num_heads") ? query_heads_ != key_heads_ : query_heads_ % key_heads_ != 0)) {
      Fail("invalid-argument", "cannot share %d key heads among %d query heads and %d value heads",
           key_heads_, query_heads_, heads_);
    }
    const std::string_view rule =
        op.Choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    if (op.HasInput(kDecay) != rule.starts_with("gated") ||
        op.HasInput(kRate) != rule.ends_with("delta")) {
      Fail("invalid-node",
           "only the gated rules take a decay, and only the delta rules a beta, "
           "and both need it; the rule is \"%s\"",
           rule);
    }
  }

  Values Expand() const {
    const int64_t key_width = WidthOf(kQuery, query_heads_, "the query");
    const int64_t value_width = WidthOf(kValue, heads_, "the value");
    const int64_t queries = query_heads_ / key_heads_;
    const Sizes state = {batch_, heads_, key_width, value_width};
    std::vector<Value> sequences = {
        Tokens(kQuery, {key_heads_, queries, key_width, 1}, "the query"),
        Tokens(kKey, {key_heads_, key_width, 1}, "the key"),
        Tokens(kValue, {heads_, 1, value_width}, "the value")};
    if (op_.HasInput(kDecay)) {
      const int64_t width = WidthOf(kDecay, heads_, "the decay") == 1 ? 1 : key_width;
      sequences.push_back(Exp(Tokens(kDecay, {heads_, width, 1}, "the decay")));
    }
    if (op_.HasInput(kRate)) {
      const int64_t rates = WidthOf(kRate, 1, "`beta`") == 1 ? 1 : heads_;
      sequences.push_back(Tokens(kRate, {rates, 1, 1}, "`beta`"));
    }

    const bool has_past = op_.HasInput(kPast);
    std::vector<Value> carried = {has_past ? As(OfSizes(op_[kPast], state, "the past state"), kF32)
                                           : Zeros(op_, kF32, state)};
    std::vector<Sizes> stacked = {{batch_, heads_, queries, value_width}};
    if (op_.outputs() > 2) stacked.push_back(state);
    const std::vector<Value> outputs =
        Iterate(op_, carried, sequences, stacked, /*reverse=*/false,
                [&](std::vector<Value>& now, const std::vector<Value>& token) {
                  now[0] = Updated(now[0], token);
                  return std::vector{Sum(token[kQuery] * ExpandDims(now[0], 2), 3), now[0]};
                });

    const double given = op_.Float("scale", 0);
    const double scale = given != 0 ? given : 1 / std::sqrt(key_width);
    const Value y = Reshape(SwapAxes(outputs[0], 0, 1) * scale,
                            {batch_, time_, heads_ * queries * value_width});
    const DType state_type = op_[has_past ? kPast : kQuery].dtype();
    Values results = std::vector{As(y, op_[kQuery].dtype()), As(carried[0], state_type)};
    if (outputs.size() > 1) results.push_back(As(SwapAxes(outputs[1], 0, 1), state_type));
    return results;
  }

 private:
  enum Input : uint8_t { kQuery, kKey, kValue, kPast, kDecay, kRate };

  int64_t WidthOf(Input input, int64_t heads, const char* role) const {
    const int64_t features = SizeAt(OfRank(op_[input], 3, role), 2);
    if (features > 0 && features % heads == 0) return features / heads;
    Fail("shape-mismatch", "%s %s does not divide into %d heads", role, ToString(op_[input].type()),
         heads);
  }

  // As f32[time, batch, `sizes`...]. A head of keys or queries is repeated for its heads of state.
  Value Tokens(Input input, Sizes sizes, const char* role) const {
    const Value x = OfSizes(op_[input], {batch_, time_, ElementCount(sizes)}, role);
    sizes.insert(sizes.begin(), {time_, batch_});
    const Value tokens = Reshape(SwapAxes(As(x, kF32), 0, 1), sizes);
    return input <= kKey ? RepeatAlong(tokens, 2, heads_ / key_heads_) : tokens;
  }

  Value Updated(Value state, const std::vector<Value>& token) const {
    if (op_.HasInput(kDecay)) state *= token[kValue + 1];
    Value update = token[kValue];
    if (op_.HasInput(kRate))
      update = token.back() * (update - Sum(state * token[kKey], 2, kKeepDims));
    return state + (token[kKey] * update);
  }

  const Invocation& op_;
  Size batch_;
  Size time_;
  int64_t query_heads_;
  int64_t key_heads_;
  int64_t heads_;  // Of the values and the state.
};

const bool kRegistered = RegisterOnnxOps({
    {"CausalConvWithState", 27, "T, T, T?, T? -> T, T", "activation dilation",
     ExpandCausalConvWithState},
    // `chunk_size` is only a hint.
    {"LinearAttention", 27, "T, T, T, S?, T?, T? -> T, S|T, S|T",
     "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
     [](const Invocation& op) { return LinearAttention(op).Expand(); }},
});

}  // namespace
}  // namespace sluice::onnx
