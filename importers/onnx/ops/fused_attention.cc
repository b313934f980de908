// ONNX Runtime's own ops for attention. Operands here are [batch, heads, time, features].

#include <cmath>

#include "frontend/node_store.h"
#include "importers/common/arguments.h"
#include "importers/onnx/ops/attention.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

void Refuse(const Invocation& op, std::initializer_list<size_t> inputs,
            std::initializer_list<const char*> flags) {
  for (const size_t input : inputs) {
    if (op.HasInput(input))
      Fail("unsupported-attribute", "the op is not supported with its input %d", input);
  }
  for (const char* flag : flags) {
    if (op.Flag(flag)) FailAsUnsupported(flag, std::to_string(op.Int(flag, 0)));
  }
}

// A `scale` of zero means the default.
Value Scores(const Invocation& op, Value queries, Value keys) {
  const double scale = op.Float("scale", 0);
  return GroupedProduct(Widened(queries), SwapAxes(Widened(keys))) *
         (scale != 0 ? scale : 1 / std::sqrt(queries.shape()[3].size()));
}

// To [batch, time, heads * features].
Value Gathered(Value weights, Value values) {
  const Value y = GroupedProduct(weights, Widened(values));
  return As(Reshape(SwapAxes(y, 1, 2), {SizeAt(y, 0), SizeAt(y, 2), SizeAt(y, 1) * SizeAt(y, 3)}),
            values.dtype());
}

// `positions` is [batch or 1, time], and the tables have a row for each position.
Value Rotated(const Invocation& op, Value x, Value positions, size_t tables, bool interleaved) {
  const int64_t pairs = SizeAt(OfRank(op[tables], 2, "the cosines"), 1);
  return ExpandAs(
      op, "RotaryEmbedding", {x, op[tables], op[tables + 1], positions},
      {{"interleaved", int64_t{interleaved ? 1 : 0}}, {"rotary_embedding_dim", 2 * pairs}})[0];
}

// One position is that of the first step.
Value ExpandRotaryEmbedding(const Invocation& op) {
  Refuse(op, {}, {"is_packed_batching"});
  Value x = op[0];
  const Sizes sizes = SizesOf(x);
  if (x.rank() == 3) {
    const int64_t depth = 2 * SizeAt(OfRank(op[2], 2, "the cosines"), 1);
    const int64_t heads = op.Flag("num_heads") ? op.Int("num_heads", 0)
                                               : int64_t{sizes[2]} / std::max<int64_t>(depth, 1);
    x = SwapAxes(Reshape(x, {sizes[0], sizes[1], heads, -1}), 1, 2);
  }
  const Value positions =
      op[1].rank() == 2
          ? op[1]
          : ExpandDims(op.Scalar(1, "the position") + Positions(OfRank(x, 4, "the input"), 2), 0);
  const Value y = Rotated(op, x, positions, 2, op.Flag("interleaved"));
  return sizes.size() == 3 ? Reshape(SwapAxes(y, 1, 2), sizes) : y;
}

class GroupQueryAttention {
 public:
  explicit GroupQueryAttention(const Invocation& op) : op_(op) {}

  Values Expand() const {
    Refuse(op_, {kKeyScale, kValueScale, kQueryLengths},
           {"kv_cache_bit_width", "qk_output", "sliding_window_cache"});
    const std::vector<Value> parts = Unpacked();
    Value queries = SplitHeads(op_, parts[0], "num_heads");
    Value keys = SplitHeads(op_, parts[1], "kv_num_heads");
    Value values = SplitHeads(op_, parts[2], "kv_num_heads");
    if (op_.HasInput(kQueryNorm)) {
      const double epsilon = op_.Float("qk_norm_epsilon", 1e-6);
      queries = RmsNormalization(queries, op_[kQueryNorm], op_.Float("q_norm_epsilon", epsilon));
      keys = RmsNormalization(keys, op_[kKeyNorm], op_.Float("k_norm_epsilon", epsilon));
    }
    const Value positions = starts_ + Positions(queries, 2);
    if (op_.Flag("do_rotary")) {
      const Value at = op_.HasInput(kPositions) ? op_[kPositions] : positions;
      queries = Rotated(op_, queries, at, kCosines, op_.Flag("rotary_interleaved"));
      keys = Rotated(op_, keys, at, kCosines, op_.Flag("rotary_interleaved"));
    }
    keys = Present(kPastKey, keys);
    values = Present(kPastValue, values);
    return std::vector{Gathered(Weights(Scores(op_, queries, keys), positions), values), keys,
                       values};
  }

 private:
  enum Input : uint8_t {
    kQuery,
    kKey,
    kValue,
    kPastKey,
    kPastValue,
    kLastKeys,
    kTotal,
    kCosines,
    kSines,
    kPositions,
    kBias,
    kSinks,
    kKeyScale,
    kValueScale,
    kQueryNorm,
    kKeyNorm,
    kQueryLengths
  };

  // The queries, the keys and the values, which may all be packed in the first input.
  std::vector<Value> Unpacked() const {
    if (op_.HasInput(kKey)) return {op_[kQuery], op_[kKey], op_[kValue]};
    const int64_t heads = ElementCount(Dims{op_.Get<int64_t>("num_heads")});
    const int64_t groups = ElementCount(Dims{op_.Get<int64_t>("kv_num_heads")});
    const int64_t depth = SizeAt(op_[kQuery], 2) / std::max<int64_t>(heads + (2 * groups), 1);
    return Split(op_[kQuery], 2, Dims{heads * depth, groups * depth, groups * depth});
  }

  // [batch, 1]: how many keys each sample has, with the new ones.
  Value Lengths() const {
    const Value last = Reshape(op_[kLastKeys], {SizeAt(op_[kQuery], 0), 1});
    primitive::AssertInRange(last, total_);
    return Cast(last, kI64) + 1;
  }

  // Each sample's new steps follow its own past. The cache is as long as the longest, or as the
  // buffer that holds the past.
  Value Present(Input input, Value steps) const {
    const Size room = op_.HasInput(input) ? SizeAt(OfRank(op_[input], 4, "the past"), 2) : Size();
    if (room == 0 && total_ == count_) return steps;
    // Unless a sample is padded, the past only gains rows, and can grow in place.
    if (room != 0 && room < total_ && total_ == room + count_ && op_.store.Speculates()) {
      primitive::Assert(All(Equal(lengths_, primitive::SizeLike(lengths_, total_))), kWrongGuess,
                        "a sample is shorter than the batch");
      return Concat({op_[input], steps}, 2);
    }
    const Size length = room < total_ ? total_ : room;
    const Value slots = primitive::Iota(op_.store, length);
    const Value step = slots - starts_;
    const Value is_new = (step >= 0) & (step < primitive::SizeLike(step, count_));
    const Value is_old = (step < 0) & (slots < primitive::SizeLike(slots, room));
    const Value picked = primitive::Gather(steps, step);
    const Value older = room == 0 ? ZerosLike(picked) : WithLength(op_[input], 2, length);
    const auto by_slot = [&](Value mask) { return Reshape(mask, {SizeAt(mask, 0), 1, length, 1}); };
    return Where(by_slot(is_new), picked, room < total_ ? Where(by_slot(is_old), older, 0) : older);
  }

  Value Weights(Value scores, Value positions) const {
    if (const double cap = op_.Float("softcap", 0); cap > 0) scores = Tanh(scores / cap) * cap;
    if (op_.HasInput(kBias)) {
      const Value bias = Widened(OfRank(op_[kBias], 4, "the bias"));
      scores += Within(WithLength(bias, 3, SizeAt(scores, 3)), scores, "the bias");
    }
    const Value keys = Positions(scores, 3);
    const Value queries = ExpandDims(ExpandDims(positions, 1), 3);
    Value last = AlignedAt(lengths_, 0, 4) - 1;
    if (op_.Flag("causal", true)) last = Minimum(last, queries);
    scores = Where(keys <= last, scores, kMasked);
    const int64_t window = op_.Int("local_window_size", -1);
    if (window >= 0) scores = Where(queries - keys < window, scores, kMasked);
    if (!op_.HasInput(kSinks) && op_.Int("smooth_softmax", 0) != 1) {
      // Without those, each query sees the first key.
      return window >= 0 || op_.HasInput(kBias) ? Probabilities(scores) : Softmax(scores);
    }
    // A sink is one more key, with no value.
    Value sinks =
        Zeros(op_, scores.dtype(), {SizeAt(scores, 0), SizeAt(scores, 1), SizeAt(scores, 2), 1});
    if (op_.HasInput(kSinks))
      sinks += Within(AlignedAt(Widened(op_[kSinks]), 1, 4), sinks, "the sinks");
    return Slice(Softmax(Concat({sinks, scores}, 3)), 3, {.start = 1});
  }

  const Invocation& op_;
  Size count_ = SizeAt(OfRank(op_[kQuery], 3, "the queries"), 1);
  Size total_ = ElementCount(op_.KnownSymbolically(op_.Scalar(kTotal, "the total length")));
  Value lengths_ = Lengths();
  // A first prompt that is shorter than the batch's has its padding at the end.
  Value starts_ = Maximum(lengths_ - primitive::SizeLike(lengths_, count_), 0);
};

// Which keys count: by [batch] lengths, [2 * batch] ends and starts, or a mask of keys or of pairs.
Value UsableKeys(Value mask, Value scores) {
  const Size batch = SizeAt(scores, 0);
  if (mask.rank() == 2) return Within(ExpandDims(ExpandDims(mask, 1), 1), scores, "the mask") > 0;
  if (mask.rank() == 3) return Within(ExpandDims(mask, 1), scores, "the mask") > 0;
  const Value keys = Positions(scores, 3);
  const Value bounds = Cast(OfRank(mask, 1, "a mask of lengths"), kI64);
  if (SizeAt(mask, 0) == batch) return keys < AlignedAt(bounds, 0, 4);
  const Value both =
      Reshape(OfSizes(bounds, {2 * batch}, "a mask of ends and starts"), {2, batch, 1, 1, 1});
  return (keys < At(both, 0, 0)) & (keys >= At(both, 0, 1));
}

// A masked key only loses `mask_filter_value` from its score. The mask and the bias may be empty.
Value Attend(const Invocation& op, Value queries, Value keys, Value values, Value mask,
             Value bias) {
  Value scores = Scores(op, queries, keys);
  if (bias.node() != nullptr) scores += Within(Widened(bias), scores, "the bias");
  if (mask.node() != nullptr)
    scores =
        Where(UsableKeys(mask, scores), scores, scores + op.Float("mask_filter_value", -10000));
  if (op.Flag("unidirectional")) {
    const Value ahead = Positions(scores, 3) - ExpandDims(Positions(scores, 2), 1);
    scores = Where(ahead <= primitive::SizeLike(ahead, SizeAt(scores, 3) - SizeAt(scores, 2)),
                   scores, kMasked);
  }
  return Gathered(Softmax(scores), values);
}

Values ExpandMultiHeadAttention(const Invocation& op) {
  Refuse(op, {8, 9}, {});
  std::array<Value, 3> parts;
  for (size_t i = 0, start = 0; i < parts.size(); ++i) {
    // The keys and the values may be packed with what precedes them.
    size_t input = i;
    while (input > 0 && !op.HasInput(input)) --input;
    Value part = op[input];
    if (part.rank() == 5) part = SwapAxes(At(part, 3, static_cast<int64_t>(i - input)), 1, 2);
    const bool is_projected = op[input].rank() == 4;
    part = SplitHeads(op, part, "num_heads");
    const Dims heads = {SizeAt(part, 1), 1, SizeAt(part, 3)};
    const auto first = static_cast<int64_t>(std::exchange(start, start + ElementCount(heads)));
    if (op.HasInput(3) && !is_projected)
      part += Reshape(Slice(op[3], 0, {first, first + ElementCount(heads)}), heads);
    parts[i] = i > 0 && op.HasInput(5 + i) ? Concat({op[5 + i], part}, 2) : part;
  }
  return std::vector{Attend(op, parts[0], parts[1], parts[2], op.Optional(4), op.Optional(5)),
                     parts[1], parts[2]};
}

// `projected` has the queries, the keys and the values side by side. The past has the last two
// stacked.
Values AttendToSelf(const Invocation& op, Value projected, size_t mask, size_t past, Value bias) {
  Refuse(op, {}, {"do_rotary", "past_present_share_buffer"});
  OfRank(projected, 3, "the input");
  if (op.Has("qkv_hidden_sizes") && op.Ints("qkv_hidden_sizes").size() != 3)
    Fail("invalid-argument", "`qkv_hidden_sizes` must have three sizes");
  std::vector<Value> parts = op.Has("qkv_hidden_sizes")
                                 ? Split(projected, 2, op.Ints("qkv_hidden_sizes"))
                                 : Split(projected, 2, 3);
  for (int64_t i = 0; i < 3; ++i) {
    parts[i] = SplitHeads(op, parts[i], "num_heads");
    if (i > 0 && op.HasInput(past))
      parts[i] = Concat({At(OfRank(op[past], 5, "the past"), 0, i - 1), parts[i]}, 2);
  }
  Values results = Attend(op, parts[0], parts[1], parts[2], op.Optional(mask), bias);
  if (op.outputs() > 1) results.push_back(Stack({parts[1], parts[2]}));
  return results;
}

Values ExpandAttention(const Invocation& op) {
  const Value projected = MatMul(op[0], OfRank(op[1], 2, "the weights"));
  return AttendToSelf(op, Biased(op, projected, 2), 3, 4, op.Optional(5));
}

Values ExpandQAttention(const Invocation& op) {
  const Value projected =
      ExpandAs(op, "com.microsoft.MatMulIntegerToFloat",
               {op[0], op[1], op[3], op[4], op.Optional(6), op.Optional(7), op[2]})[0];
  return AttendToSelf(op, projected, 5, 8, {});
}

const bool kRegistered = RegisterOnnxOps({
    {"com.microsoft.GroupQueryAttention", 1,
     "T, T?, T?, T?, T?, i32, i32, T?, T?, i64?, T?, T?, _?, _?, T?, T?, _? -> T, T, T",
     "causal do_rotary k_norm_epsilon kv_cache_bit_width kv_num_heads local_window_size num_heads "
     "q_norm_epsilon "
     "qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache smooth_softmax "
     "softcap",
     [](const Invocation& op) { return GroupQueryAttention(op).Expand(); }},
    {"com.microsoft.MultiHeadAttention", 1, "T, T?, T?, T?, i32?, T?, T?, T?, _?, _? -> T, T, T",
     "mask_filter_value num_heads scale unidirectional", ExpandMultiHeadAttention},
    {"com.microsoft.Attention", 1, "T, T, T?, i32?, T?, T? -> T, T",
     "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes scale "
     "unidirectional",
     ExpandAttention},
    {"com.microsoft.QAttention", 1, "A, B, T, T, T, i32?, A?, B?, T? -> T, T",
     "do_rotary mask_filter_value num_heads past_present_share_buffer scale unidirectional",
     ExpandQAttention},
    {"com.microsoft.RotaryEmbedding", 1, "T, i64, T, T -> T",
     "interleaved is_packed_batching num_heads rotary_embedding_dim scale", ExpandRotaryEmbedding},
});

}  // namespace
}  // namespace sluice::onnx
