#include "ops/nn/attention.h"

#include <cmath>
#include <numeric>

#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/nn/layer_builder.h"
#include "ops/normalization.h"
#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/shape_rules.h"
#include "ops/sizing.h"

namespace sluice {
namespace {

// Of a causal mask.
enum class Alignment : uint8_t { kTopLeft, kBottomRight, kSquare };
constexpr auto kAlignments =
    std::to_array<std::string_view>({"top_left", "bottom_right", "square"});
constexpr Attr<Alignment, std::string> kAlignmentAttr("alignment", kAlignments,
                                                      Presence::kDefaulted);
constexpr Attr<double> kScaleAttr("scale");
constexpr Attr<bool> kCausalAttr("causal");
constexpr Attr<Dims> kStepAttr("step");

// Finite, so that a row with no key left has no NaN in it or in its gradient.
constexpr double kMaskedScore = -1e30;

void CheckAlignment(Alignment alignment, const Shape& scores) {
  if (alignment != Alignment::kSquare) return;
  if (!scores[-2].is_known() || !scores[-1].is_known() || scores[-2] == scores[-1]) return;
  throw Error(Diagnostic{
      .code = "shape-mismatch",
      .message = absl::StrFormat("causal attention needs an `alignment`, as the number of queries, "
                                 "%d, is not that of the keys, %d",
                                 scores[-2].size(), scores[-1].size()),
      .help = "use `CausalAlignment::kBottomRight` if the queries are the last steps, as in "
              "decoding, or `kTopLeft` if they are the first"});
}

// The inputs are the products of queries and keys, and any masks, which have the same rank.
TensorType InferWeights(const Inference& op) {
  CheckAlignment(op.Get(kAlignmentAttr), op[0].shape);
  for (const TensorType& mask : op.inputs.subspan(1)) {
    RequireDType(mask, Accepts::kOnlyBool, "the mask");
    for (int axis = 0; axis < op[0].shape.rank(); ++axis) {
      const bool spreads = mask.shape[axis] == Dim(1) && axis + 1 < op[0].shape.rank();
      if (!spreads && !Unify(op[0].shape[axis], mask.shape[axis])) {
        Fail("shape-mismatch", "the mask, as %s, does not fit the scores, %s", ToString(mask),
             ToString(op[0]));
      }
    }
  }
  return op[0];
}

Value CausalMask(Value scores, Alignment alignment) {
  Value last_key = Positions(scores, -2);
  if (alignment == Alignment::kBottomRight)
    last_key += primitive::SizeLike(last_key, SizeAt(scores, -1)) -
                primitive::SizeLike(last_key, SizeAt(scores, -2));
  return Positions(scores, -1) <= ExpandDims(last_key, -1);
}

Value ExpandWeights(const Expansion& op) {
  return InAtLeastF32(op[0], [&](Value products) {
    const Value scores = products * op.Get(kScaleAttr);
    std::vector<Value> masks(op.inputs.begin() + 1, op.inputs.end());
    if (op.Get(kCausalAttr)) masks.push_back(CausalMask(scores, op.Get(kAlignmentAttr)));
    if (masks.empty()) return Softmax(scores);
    const Value counts = std::accumulate(masks.begin() + 1, masks.end(), masks[0],
                                         [](Value a, Value b) { return a & b; });
    return Where(counts, Softmax(Where(counts, scores, kMaskedScore)), 0);
  });
}

const OpDef& kWeights = RegisterComposite(
    "AttentionWeights", {kAlignmentAttr, kCausalAttr, kScaleAttr}, InferWeights, ExpandWeights);

// `Reshape` cannot keep two axes that have neither a size nor a name.
Shape ReshapeStepsRule(const Inference& op) {
  std::vector<Dim> dims = {op[0].shape[0], op[0].shape[1]};
  for (const int64_t size : op.Get(kStepAttr)) dims.emplace_back(size);
  return dims;
}

const OpDef& kReshapeSteps = RegisterReshaping("ReshapeSteps", {kStepAttr}, ReshapeStepsRule);

bool HaveOneName(const Dim& a, const Dim& b) { return !a.name().empty() && a == b; }

// The inputs are a mask that is about to be taken for [batch..., keys], and the queries.
TensorType InferMaskOfKeys(const Inference& op) {
  const Dim rows = op[0].shape[-2];
  const Dim queries = op[1].shape[-2];
  if (!HaveOneName(rows, queries) && (rows.symbolic_size() <= 1 || rows != queries)) return op[0];
  throw Error(Diagnostic{
      .code = "shape-mismatch",
      .message = absl::StrFormat("the mask, %s, could be [batch, keys] or [queries, keys], as the "
                                 "queries are %s",
                                 ToString(op[0]), ToString(op[1])),
      .help = "give it as `key_mask` or as `pair_mask`"});
}

// An op, so that sizes which are known only from the feeds are checked too.
const OpDef& kMaskOfKeys =
    RegisterComposite("MaskOfKeys", {}, InferMaskOfKeys, [](const Expansion& op) { return op[0]; });

Value FromKeyMask(Value mask, Value queries, Location location) {
  if (mask.dtype() == DType::kUnknown) return mask;
  nn::RequireRank(mask.type(), queries.rank() - 1, "[batch..., keys]", "the key mask");
  return ExpandDims(mask, -2, location);
}

Value FromPairMask(Value mask, Value queries, Location location) {
  if (mask.dtype() == DType::kUnknown || mask.rank() == queries.rank()) return mask;
  nn::RequireRank(mask.type(), 2, "[queries, keys] or [batch..., queries, keys]", "the pair mask");
  for (int rank = 2; rank < queries.rank(); ++rank) mask = ExpandDims(mask, 0, location);
  return mask;
}

Value FromEitherMask(Value mask, Value queries, Location location) {
  const int rank = queries.rank();
  if (mask.dtype() == DType::kUnknown || mask.rank() == rank) return mask;
  if (mask.rank() != rank - 1) {
    Fail("shape-mismatch",
         "the mask must have %d dimensions, for keys, or %d, for pairs, but is %s", rank - 1, rank,
         ToString(mask.type()));
  }
  const Dim rows = mask.shape()[-2];
  const bool is_batch =
      HaveOneName(rows, queries.shape()[-3]) && !HaveOneName(rows, queries.shape()[-2]);
  if (rank > 2 && !is_batch) mask = Apply(kMaskOfKeys, {mask, queries}, {}, location);
  return FromKeyMask(mask, queries, location);
}

// Each with the rank of `queries`.
std::vector<Value> MasksOf(const AttentionOptions& options, Value queries, Location location) {
  std::vector<Value> masks;
  if (options.mask) masks.push_back(FromEitherMask(*options.mask, queries, location));
  if (options.key_mask) masks.push_back(FromKeyMask(*options.key_mask, queries, location));
  if (options.pair_mask) masks.push_back(FromPairMask(*options.pair_mask, queries, location));
  return masks;
}

Attributes AttributesOfWeights(const AttentionOptions& options, Value queries) {
  const Dim depth = queries.shape()[-1];
  if (!options.scale && !depth.is_known()) {
    Fail("shape-mismatch", "the depth of the queries, %s, must be known unless `scale` is given",
         ToString(queries.type()));
  }
  if (options.alignment && !options.causal)
    Fail("invalid-argument", "`alignment` is given, but `causal` is not set");
  const double scale = options.scale.value_or(1 / std::sqrt(std::max<int64_t>(depth.size(), 1)));
  Attributes attributes = {{kScaleAttr, scale}, {kCausalAttr, options.causal}};
  if (!options.causal) return attributes;
  const Alignment given = options.alignment == CausalAlignment::kTopLeft ? Alignment::kTopLeft
                                                                         : Alignment::kBottomRight;
  attributes.Set(kAlignmentAttr, options.alignment ? given : Alignment::kSquare);
  return attributes;
}

// [..., heads, m, k] times [..., groups, k, n]. The heads of a group are only more rows.
TensorType InferGroupedMatMul(const Inference& op) {
  RequireMinimumRank(op[0], 3);
  const Dim heads = op[0].shape[-3];
  const Dim groups = op[1].shape[-3];
  if (!heads.is_known() || groups.size() < 1 || heads.size() % groups.size() != 0) {
    Fail("shape-mismatch", "the queries' %s heads cannot share %s of keys and values",
         ToString(heads), ToString(groups));
  }
  const std::array ungrouped = {op[0], TensorType{op[1].dtype, WithDim(op[1].shape, -3, heads)}};
  return FindOp("MatMul")->infer({ungrouped, op.attributes})[0];
}

Value ExpandGroupedMatMul(const Expansion& op) {
  const auto with_heads = [](Value x, Size heads, Size rows) {
    Sizes sizes = SizesOf(x);
    sizes.end()[-3] = heads;
    sizes.end()[-2] = rows;
    return primitive::Reshape(x, sizes);
  };
  const Size heads = SizeAt(op[0], -3);
  const Size groups = SizeAt(op[1], -3);
  const Size rows = SizeAt(op[0], -2);
  return with_heads(MatMul(with_heads(op[0], groups, heads / groups * rows), op[1]), heads, rows);
}

const OpDef& kGroupedMatMul =
    RegisterComposite("GroupedMatMul", {}, InferGroupedMatMul, ExpandGroupedMatMul);

Value ProductByHeads(Value a, Value b, Location location) {
  const int64_t groups = b.shape()[-3].size();
  const bool is_grouped = a.rank() > 3 && groups > 1 && a.shape()[-3].size() > groups;
  return is_grouped ? Apply(kGroupedMatMul, {a, b}, {}, location) : MatMul(a, b, location);
}

void Rotate(Value& queries, Value& keys, const AttentionOptions& options, Location location) {
  const bool is_cached = options.cache != nullptr;
  const Value of_keys = is_cached ? options.cache->positions() : Positions(keys, -2, location);
  Value of_queries = is_cached ? of_keys : Positions(queries, -2, location);
  if (!is_cached && options.alignment == CausalAlignment::kBottomRight) {
    of_queries = Add(of_queries,
                     Sub(SizeAlong(keys, -2, location), SizeAlong(queries, -2, location), location),
                     location);
  }
  queries = RotaryEmbedding(queries, of_queries, options.rotary.value(), location);
  keys = RotaryEmbedding(keys, of_keys, options.rotary.value(), location);
}

Value Attend(Value queries, Value keys, Value values, std::vector<Value> masks,
             const AttentionOptions& options, Location location) {
  Attributes attributes = AttributesOfWeights(options, queries);
  if (options.rotary) Rotate(queries, keys, options, location);
  if (KeyValueCache* cache = options.cache) {
    if (keys.dtype() == DType::kUnknown) return keys;
    keys = cache->Append("cached_keys", keys, location);
    values = cache->Append("cached_values", values, location);
    masks.push_back(FromPairMask(cache->Mask(options.causal, location), queries, location));
    attributes = {{kScaleAttr, attributes.Get(kScaleAttr)}, {kCausalAttr, false}};
  }
  std::vector<Operand> operands = {
      ProductByHeads(queries, SwapAxes(keys, -2, -1, location), location)};
  operands.insert(operands.end(), masks.begin(), masks.end());
  const Value weights = Apply(kWeights, operands, attributes, location);
  return ProductByHeads(Dropout(weights, options.dropout, {}, location), values, location);
}

}  // namespace

Value Attention(Value queries, Value keys, Value values, const AttentionOptions& options,
                Location location) {
  const auto body = [&](nn::LayerBuilder&) {
    RequireDType(queries.type(), Accepts::kFloats, "the queries");
    const int rank = std::max(queries.rank(), 2);
    nn::RequireRank(queries.type(), rank, "[batch..., queries, depth]", "the queries");
    nn::RequireRank(keys.type(), rank, "of the queries' rank", "the keys");
    nn::RequireRank(values.type(), rank, "of the queries' rank", "the values");
    return Attend(queries, keys, values, MasksOf(options, queries, location), options, location);
  };
  return nn::BuildLayer({"attention", options.name}, {queries, keys, values}, location, body);
}

Value MultiHeadAttention(Value x, Value memory, int64_t heads, int64_t head_size,
                         const AttentionOptions& options, const AttentionProjections& projections,
                         Location location) {
  const auto body = [&](nn::LayerBuilder& layer) {
    nn::RequireRank(x.type(), 3, "[batch, queries, features]");
    nn::RequireRank(memory.type(), 3, "[batch, keys, features]", "the memory");
    nn::RequirePositive(heads, "the number of heads");
    nn::RequirePositive(head_size, "the size of a head");
    const int64_t features = nn::FeatureCount(x);
    const int64_t width = ElementCount(Dims{heads, head_size});
    const auto project = [&](std::string_view name, Value from, int64_t units,
                             const DenseOptions& dense) {
      const Scope scope(layer.graph(), name);
      return Dense(from, units, dense, location);
    };
    const int64_t groups = options.key_value_heads.value_or(heads);
    if (groups < 1 || heads % groups != 0)
      Fail("invalid-argument", "%s cannot share %d of keys and values", CountOf(heads, "head"),
           groups);
    const auto by_head = [&](std::string_view name, Value from, int64_t count,
                             const DenseOptions& dense) {
      const Value projected = project(name, from, count * head_size, dense);
      const Value split =
          Apply(kReshapeSteps, {projected}, {{kStepAttr, Dims{count, head_size}}}, location);
      return SwapAxes(split, 1, 2, location);
    };
    const Value queries = by_head("query", x, heads, projections.query);
    const Value keys = by_head("key", memory, groups, projections.key);
    const Value values = by_head("value", memory, groups, projections.value);
    std::vector<Value> masks = MasksOf(options, x, location);
    for (Value& mask : masks) mask = ExpandDims(mask, 1, location);
    const auto each_head = [&](nn::LayerBuilder&) {
      return Attend(queries, keys, values, masks, options, location);
    };
    const Value gathered =
        SwapAxes(nn::BuildLayer({"attention"}, {queries, keys, values}, location, each_head), 1, 2,
                 location);
    const Value joined = Apply(kReshapeSteps, {gathered}, {{kStepAttr, Dims{width}}}, location);
    return project("output", joined, features, projections.output);
  };
  return nn::BuildLayer({"multi_head_attention", options.name, nn::kWithWeights}, {x, memory},
                        location, body);
}

}  // namespace sluice
