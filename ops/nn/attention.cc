#include "ops/nn/attention.h"

#include <cmath>

#include "ops/array.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/matmul.h"
#include "ops/nn/layer_builder.h"
#include "ops/normalization.h"
#include "ops/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

// Finite, so that a row with no key left has no NaN in it or in its gradient.
constexpr double kMaskedScore = -1e30;

// The inputs are the products of queries and keys, and perhaps a mask of the same rank.
TensorType InferWeights(const Inference& op) {
  if (op.inputs.size() == 1) return op[0];
  RequireDType(op[1], Accepts::kOnlyBool, "the mask");
  for (int axis = 0; axis < op[0].shape.rank(); ++axis) {
    const bool spreads = op[1].shape[axis] == Dim(1) && axis + 1 < op[0].shape.rank();
    if (!spreads && !Unify(op[0].shape[axis], op[1].shape[axis])) {
      Fail("shape-mismatch", "the mask, as %s, does not fit the scores, %s", ToString(op[1]),
           ToString(op[0]));
    }
  }
  return op[0];
}

Value ExpandWeights(const Expansion& op) {
  return InAtLeastF32(op[0], [&](Value products) {
    const Value scores = products * op.Get<double>("scale");
    std::optional<Value> counts;
    if (op.inputs.size() > 1) counts = op[1];
    if (op.Get<bool>("causal")) {
      const Value is_past = Positions(scores, -1) <= ExpandDims(Positions(scores, -2), -1);
      counts = counts ? *counts & is_past : is_past;
    }
    if (!counts) return Softmax(scores);
    return Where(*counts, Softmax(Where(*counts, scores, kMaskedScore)), 0);
  });
}

const OpDef& kWeights =
    RegisterOp({.name = "AttentionWeights", .infer = InferWeights, .expand = ExpandWeights});

// `Reshape` cannot keep two axes that have neither a size nor a name.
TensorType InferReshapeSteps(const Inference& op) {
  std::vector<Dim> dims = {op[0].shape[0], op[0].shape[1]};
  for (const int64_t size : op.Get<Dims>("step")) dims.emplace_back(size);
  return {op[0].dtype, dims};
}

const OpDef& kReshapeSteps = RegisterOp({
    .name = "ReshapeSteps",
    .infer = InferReshapeSteps,
    .expand =
        [](const Expansion& op) {
          const TensorType input = op[0].type();
          const TensorType result = InferReshapeSteps({{&input, 1}, op.attributes});
          return primitive::Reshape(op[0], result.shape.sizes());
        },
});

// The mask, with an axis for the queries.
Value PairMask(Value mask, int rank, Location location) {
  if (mask.dtype() == DType::kUnknown || mask.rank() == rank) return mask;
  if (mask.rank() == rank - 1) return ExpandDims(mask, -2, location);
  Fail("shape-mismatch", "the mask must have %d dimensions, for keys, or %d, for pairs, but is %s",
       rank - 1, rank, ToString(mask.type()));
}

}  // namespace

Value Attention(Value queries, Value keys, Value values, const AttentionOptions& options,
                Location location) {
  return nn::BuildLayer("attention", {queries, keys, values}, location, [&](nn::LayerBuilder&) {
    RequireDType(queries.type(), Accepts::kFloats, "the queries");
    const int rank = std::max(queries.rank(), 2);
    nn::RequireRank(queries.type(), rank, "[batch..., queries, depth]", "the queries");
    nn::RequireRank(keys.type(), rank, "of the queries' rank", "the keys");
    nn::RequireRank(values.type(), rank, "of the queries' rank", "the values");
    const Dim depth = queries.shape()[-1];
    if (!options.scale && !depth.is_known()) {
      Fail("shape-mismatch", "the depth of the queries, %s, must be known unless `scale` is given",
           ToString(queries.type()));
    }
    const double scale = options.scale.value_or(1 / std::sqrt(std::max<int64_t>(depth.size(), 1)));
    std::vector<Operand> operands = {MatMul(queries, SwapAxes(keys, -2, -1, location), location)};
    if (options.mask) operands.emplace_back(PairMask(*options.mask, rank, location));
    const Value weights =
        Apply(kWeights, operands, {{"scale", scale}, {"causal", options.causal}}, location);
    return MatMul(Dropout(weights, options.dropout, {}, location), values, location);
  });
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
    const auto by_head = [&](Value projected) {
      const Value split =
          Apply(kReshapeSteps, {projected}, {{"step", Dims{heads, head_size}}}, location);
      return SwapAxes(split, 1, 2, location);
    };
    const Value queries = by_head(project("query", x, width, projections.query));
    const Value keys = by_head(project("key", memory, width, projections.key));
    const Value values = by_head(project("value", memory, width, projections.value));
    AttentionOptions each_head = options;
    if (options.mask)
      each_head.mask = ExpandDims(PairMask(*options.mask, 3, location), 1, location);
    const Value gathered =
        SwapAxes(Attention(queries, keys, values, each_head, location), 1, 2, location);
    const Value joined = Apply(kReshapeSteps, {gathered}, {{"step", Dims{width}}}, location);
    return project("output", joined, features, projections.output);
  };
  return nn::BuildLayer("multi_head_attention", {x, memory}, location, body);
}

}  // namespace sluice
