// Inputs are [batch, heads, time, features], or [batch, time, heads * features].

#include "importers/onnx/ops/attention.h"

#include <array>
#include <cmath>

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/autodiff/gradients.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyLengths };

// In the layout of the op's first input.
Value JoinHeads(const Invocation& op, Value x) {
  if (op[0].rank() == 4) return x;
  const Sizes sizes = SizesOf(x);
  return Reshape(SwapAxes(x, 1, 2), {sizes[0], sizes[2], sizes[1] * sizes[3]});
}

// A key that is ruled out scores `kMasked`, even if its product is NaN or infinite.
Value Masked(const Invocation& op, Value scores) {
  if (op.HasInput(kMask)) {
    RequireMinimumRank(op[kMask].type(), 1, "the mask");
    Value bias = op[kMask].dtype() == kBool ? Where(op[kMask], 0.0, kMasked) : op[kMask];
    Sizes missing(bias.rank());
    if (SizeAt(bias, -1) != SizeAt(scores, 3))
      missing.back() = std::max<Size>(SizeAt(scores, 3) - SizeAt(bias, -1), 0);
    bias = PadOrCrop(As(bias, scores.dtype()), Dims(bias.rank(), 0), missing, kMasked);
    scores = Where(Equal(Within(bias, scores, "the mask"), kMasked), kMasked, scores + bias);
  }
  const Value keys = Positions(scores, 3);
  // Each query's position among the keys. The queries follow the past, or end the keys in use.
  Value queries = ExpandDims(Positions(scores, 2), 1);
  if (op.HasInput(kPastKey)) queries += primitive::SizeLike(queries, SizeAt(op[kPastKey], 2));
  if (op.HasInput(kKeyLengths)) {
    const Value lengths =
        AlignedAt(OfSizes(op[kKeyLengths], {SizeAt(scores, 0)}, "the key lengths"), 0, 4);
    scores = Where(keys < lengths, scores, kMasked);
    if (!op.HasInput(kPastKey))
      queries += lengths - primitive::SizeLike(lengths, SizeAt(scores, 2));
  }
  const auto within = [&](const char* window, Value distances) {
    const int64_t size = op.Int(window, -1);
    if (size < -1) Fail("invalid-argument", "`%s` must be at least -1, not %d", window, size);
    if (size >= 0) scores = Where(distances <= size, scores, kMasked);
  };
  within("left_window_size", queries - keys);
  within("right_window_size", keys - queries);
  return op.Flag("is_causal") ? Where(keys <= queries, scores, kMasked) : scores;
}

Values ExpandAttention(const Invocation& op) {
  const auto with_past = [&](Input now, Input past) {
    const Value x = SplitHeads(op, op[now], "kv_num_heads");
    return op.HasInput(past) ? Concat({op[past], x}, 2) : x;
  };
  const Value queries = Widened(SplitHeads(op, op[kQuery], "q_num_heads"));
  const Value keys = with_past(kKey, kPastKey);
  const Value values = with_past(kValue, kPastValue);
  const double scale = op.Float("scale", 1 / std::sqrt(queries.shape()[3].size()));
  const double cap = op.Float("softcap", 0);

  const Value products = GroupedProduct(queries, SwapAxes(Widened(keys))) * scale;
  const Value capped = cap > 0 ? Tanh(products / cap) * cap : products;
  const Value masked = Masked(op, capped);
  const bool may_see_none =
      op.HasInput(kMask) || op.HasInput(kKeyLengths) || op.Int("left_window_size", -1) >= 0;
  const std::array stages = {
      products, capped, masked,
      may_see_none || SizeAt(masked, 3) == 0 ? Probabilities(masked) : Softmax(masked)};
  const int64_t shown = op.Int("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= std::ssize(stages)) {
    FailAsUnsupported("qk_matmul_output_mode", std::to_string(shown));
  }
  const Value y = GroupedProduct(stages.back(), As(values, queries.dtype()));
  const DType dtype = op[kQuery].dtype();
  return std::vector{As(JoinHeads(op, y), dtype), keys, values, As(stages[shown], dtype)};
}

Value ExpandRotaryEmbedding(const Invocation& op) {
  const Value x = SplitHeads(op, op[0], "num_heads");
  const int64_t features = x.shape()[3].size();
  const int64_t width =
      op.Flag("rotary_embedding_dim") ? op.Int("rotary_embedding_dim", 0) : features;
  if (width < 0 || width > features || width % 2 != 0) {
    Fail("shape-mismatch", "cannot rotate %d of %s in pairs", width, CountOf(features, "feature"));
  }
  const bool interleaved = op.Flag("interleaved");
  const Value first = Slice(x, 3, interleaved ? SliceRange{0, width, 2} : SliceRange{0, width / 2});
  const Value second =
      Slice(x, 3, interleaved ? SliceRange{1, width, 2} : SliceRange{width / 2, width});
  const auto table = [&](size_t input) {
    const Value rows = op.HasInput(3) ? Gather(op[input], op[3]) : op[input];
    return Within(ExpandDims(OfRank(rows, 3, "the angles"), 1), first, "the angles");
  };
  const Value cos = table(1);
  const Value sin = table(2);
  const Value pairs =
      Stack({(cos * first) - (sin * second), (sin * first) + (cos * second)}, interleaved ? 4 : 3);
  const Value rotated = Reshape(pairs, WithDim(x.shape(), 3, width));
  return JoinHeads(
      op, width == features ? rotated : Concat({rotated, Slice(x, 3, {.start = width})}, 3));
}

const bool kRegistered = RegisterOnnxOps({
    // The softmax is always in at least f32.
    {"Attention", 23, "T, T, V, _?, T?, V?, i64? -> T, T, V, T",
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size "
     "scale softcap softmax_precision",
     ExpandAttention},
    {"RotaryEmbedding", 23, "T, T, T, _? -> T", "interleaved num_heads rotary_embedding_dim",
     ExpandRotaryEmbedding},
});

}  // namespace

Value SplitHeads(const Invocation& op, Value x, const char* head_count) {
  if (x.rank() != 3) return OfRank(x, 4, "an input that has its heads apart");
  const Sizes sizes = SizesOf(x);
  const int64_t heads = op.Get<int64_t>(head_count);
  if (heads < 1 || sizes[2] % heads != 0) {
    Fail("shape-mismatch", "%s does not divide into %d heads", ToString(x.type()), heads);
  }
  return SwapAxes(Reshape(x, {sizes[0], sizes[1], heads, sizes[2] / heads}), 1, 2);
}

Value Probabilities(Value scores) {
  const Value largest = StopGradient(Max(scores, 3, kKeepDims));
  const Value sees_none = Equal(largest, kMasked);
  const Value powers = Exp(scores - Where(sees_none, 0, largest));
  return powers * Reciprocal(Where(sees_none, 1, Sum(powers, 3, kKeepDims)));
}

// The query heads that share a head of `b` become more rows, so that `b` is not repeated.
Value GroupedProduct(Value a, Value b) {
  const Sizes sizes = SizesOf(a);
  const int64_t groups = b.shape()[1].size();
  if (groups == 0 || sizes[1] % groups != 0 || SizeAt(b, 0) != sizes[0]) {
    Fail("shape-mismatch", "%d samples with %s cannot attend to %d with %d", sizes[0].example(),
         CountOf(sizes[1], "head"), b.shape()[0].size(), groups);
  }
  const Value rows = Reshape(a, {sizes[0], groups, sizes[1] / groups * sizes[2], sizes[3]});
  return Reshape(MatMul(rows, b), {sizes[0], sizes[1], sizes[2], b.shape()[3]});
}

}  // namespace sluice::onnx
