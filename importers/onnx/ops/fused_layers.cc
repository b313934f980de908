// The layers that ONNX Runtime's optimiser and model builder write as one op each.

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/linear_algebra.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/slicing.h"
#include "ops/activations.h"
#include "ops/indexing.h"
#include "ops/normalization.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

double Epsilon(const Invocation& op) { return op.Float("epsilon", 1e-12); }

Values ExpandSimplifiedLayerNormalization(const Invocation& op) {
  const Dims axes = AxisRange(op.Axis(-1, op[0].rank()), op[0].rank());
  return std::vector{
      ExpandAs(op, "RMSNormalization", {op[0], op[1]})[0],
      Rsqrt(Mean(Square(Cast(op[0], kF32)), axes, kKeepDims) + op.Float("epsilon", 1e-5))};
}

// Gives the result, the mean, the inverse of the deviation, and the sum that was normalised.
Values ExpandSkipNormalization(const Invocation& op, bool centres) {
  const Value sum = Biased(op, op[0] + Within(op[1], op[0], "the skip"), centres ? 4 : 3);
  const Value x = Cast(sum, kF32);
  const Value mean = centres ? Mean(x, -1, kKeepDims) : ZerosLike(Mean(x, -1, kKeepDims));
  const Value factor = Rsqrt(Mean(Square(x - mean), -1, kKeepDims) + Epsilon(op));
  const Value scale = Within(op[2], sum, "the scale");
  const Value y = centres
                      ? LayerNormalization(sum, scale, Biased(op, ZerosLike(scale), 3), Epsilon(op))
                      : RmsNormalization(sum, scale, Epsilon(op));
  return std::vector{y, mean, factor, sum};
}

Values ExpandEmbedLayerNormalization(const Invocation& op) {
  const Value ids = OfRank(op[0], 2, "the ids");
  Value sum = Gather(OfRank(op[2], 2, "the words' table"), ids);
  sum += Within(Gather(op[3], op.HasInput(8) ? op[8] : Positions(ids, 1)), sum, "the positions");
  if (op.HasInput(1)) sum += Within(Gather(op[4], op[1]), sum, "the segments");
  const Value lengths = op.HasInput(7)
                            ? Sum(Cast(Equal(OfSizes(op[7], SizesOf(ids), "the mask"), 1), kI32), 1)
                            : Zeros(op, kI32, {SizeAt(ids, 0)});
  return std::vector{LayerNormalization(sum, op[5], op[6], Epsilon(op)), lengths, sum};
}

Value ExpandFusedMatMul(const Invocation& op) {
  const auto factor = [&](size_t input, const std::string& letter) {
    Value x = op[input];
    if (op.Flag("transBatch" + letter)) {
      RequireMinimumRank(x.type(), 3);
      x = WithAxisMoved(x, 0, x.rank() - 2);
    }
    return AtLeastF32(op.Flag("trans" + letter) && x.rank() > 1 ? SwapAxes(x) : x);
  };
  return As(MatrixProduct(factor(0, "A"), factor(1, "B")) * op.Float("alpha", 1), op[0].dtype());
}

const bool kRegistered = RegisterOnnxOps({
    // It is in the standard's domain, although the standard lacks it.
    {"SimplifiedLayerNormalization", 1, "T, V -> V, f32", "axis epsilon stash_type",
     ExpandSimplifiedLayerNormalization},
    {"com.microsoft.SkipLayerNormalization", 1, "T, T, T, T?, T? -> T, f32, f32, T", "epsilon",
     [](const Invocation& op) { return ExpandSkipNormalization(op, /*centres=*/true); }},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, "T, T, T, T? -> T, f32, f32, T",
     "epsilon",
     [](const Invocation& op) { return ExpandSkipNormalization(op, /*centres=*/false); }},
    {"com.microsoft.EmbedLayerNormalization", 1,
     "i32, i32?, T, T, T?, T, T, i32?, i32? -> T, i32, T", "epsilon mask_index_type",
     ExpandEmbedLayerNormalization},
    {"com.microsoft.Gelu", 1, "T -> T", "", [](const Invocation& op) { return Gelu(op[0]); }},
    {"com.microsoft.BiasGelu", 1, "T, T -> T", "",
     [](const Invocation& op) { return Gelu(Biased(op, op[0], 1)); }},
    {"com.microsoft.FastGelu", 1, "T, T? -> T", "",
     [](const Invocation& op) { return TanhGelu(Biased(op, op[0], 1)); }},
    {"com.microsoft.QuickGelu", 1, "T -> T", "alpha",
     [](const Invocation& op) { return op[0] * Sigmoid(op[0] * op.Float("alpha", 1.702)); }},
    {"com.microsoft.FusedMatMul", 1, "T, T -> T", "alpha transA transB transBatchA transBatchB",
     ExpandFusedMatMul},
});

}  // namespace
}  // namespace sluice::onnx
