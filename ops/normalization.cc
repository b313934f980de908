#include "ops/normalization.h"

#include <algorithm>

#include "ops/gradients.h"
#include "ops/indexing.h"
#include "ops/math.h"
#include "ops/precision.h"
#include "ops/reduction.h"
#include "ops/type_rules.h"

namespace sluice {
namespace {

// `function` gets its input less the largest element along the axis, so that `Exp` cannot overflow.
const OpDef& RegisterSoftmax(const char* name, Value (*function)(Value, int64_t)) {
  return RegisterOp({
      .name = name,
      .infer =
          [](const Inference& op) {
            RequireDType(op[0], Accepts::kFloats);
            if (op[0].shape.has_rank()) NormalizeAxis(op.Get<int64_t>("axis"), op[0].shape.rank());
            return op[0];
          },
      .expand =
          [=](const Expansion& op) {
            const int64_t axis = op.Get<int64_t>("axis");
            return InAtLeastF32(op[0], [&](Value x) {
              return function(x - StopGradient(Max(x, axis, kKeepDims)), axis);
            });
          },
  });
}

const OpDef& kSoftmax = RegisterSoftmax("Softmax", [](Value shifted, int64_t axis) {
  const Value powers = Exp(shifted);
  return powers * Reciprocal(Sum(powers, axis, kKeepDims));
});

const OpDef& kLogSoftmax = RegisterSoftmax("LogSoftmax", [](Value shifted, int64_t axis) {
  return shifted - Log(Sum(Exp(shifted), axis, kKeepDims));
});

TensorType InferCrossEntropy(const Inference& op) {
  RequireDType(op[0], Accepts::kFloats, "the logits");
  RequireMinimumRank(op[0], 1, "the logits");
  const bool numbered = IsInteger(op[1].dtype);
  if (!numbered) RequireSameDType(op.inputs);
  if (!op[0].shape.has_rank()) return op[0];
  const Shape rows = std::vector<Dim>(op[0].shape.dims().begin(), op[0].shape.dims().end() - 1);
  const Shape& wanted = numbered ? rows : op[0].shape;
  const auto agree = [](const Dim& a, const Dim& b) { return Unify(a, b).has_value(); };
  if (op[1].shape.has_rank() && !std::ranges::equal(wanted.dims(), op[1].shape.dims(), agree)) {
    Fail("shape-mismatch", "the logits %s take labels of shape %s, not %s", ToString(op[0]),
         ToString(wanted), ToString(op[1]));
  }
  return {op[0].dtype, rows};
}

Value ExpandCrossEntropy(const Expansion& op) {
  const Value log_probabilities = LogSoftmax(op[0]);
  if (IsInteger(op[1].dtype())) {
    return -Gather(log_probabilities, op[1], {.axis = -1, .batch_axes = op[1].rank()});
  }
  // A masked class has a logit of -inf and a label of zero, and adds nothing.
  return -Sum(Where(Equal(op[1], 0), 0, op[1] * log_probabilities), -1);
}

const OpDef& kCrossEntropy = RegisterOp(
    {.name = "SoftmaxCrossEntropy", .infer = InferCrossEntropy, .expand = ExpandCrossEntropy});

const OpDef& kBatchNormalization = RegisterOp({
    .name = "BatchNormalization",
    .infer = Elementwise(Accepts::kFloats),
    .expand =
        [](const Expansion& op) {
          return InAtLeastF32(op[0], [&](Value x) {
            const auto input = [&](size_t i) { return Cast(op[i], x.dtype()); };
            // The mean goes first: scaling would round `x` before a large mean cancels.
            const Value factor = input(3) * Rsqrt(input(2) + op.Get<double>("epsilon"));
            return ((x - input(1)) * factor) + input(4);
          });
        },
});

const OpDef& kLayerNormalization = RegisterOp({
    .name = "LayerNormalization",
    .infer =
        [](const Inference& op) {
          RequireMinimumRank(op[0], 1);
          return Elementwise(Accepts::kFloats)(op);
        },
    .expand =
        [](const Expansion& op) {
          return InAtLeastF32(op[0], [&](Value x) {
            const Value centred = x - Mean(x, -1, kKeepDims);
            const Value factor =
                Rsqrt(Mean(Square(centred), -1, kKeepDims) + op.Get<double>("epsilon"));
            return (centred * factor * Cast(op[1], x.dtype())) + Cast(op[2], x.dtype());
          });
        },
});

}  // namespace

Value Softmax(Value x, int64_t axis, Location location) {
  return Apply(kSoftmax, {x}, {{"axis", axis}}, location);
}

Value LogSoftmax(Value x, int64_t axis, Location location) {
  return Apply(kLogSoftmax, {x}, {{"axis", axis}}, location);
}

Value SoftmaxCrossEntropy(Value logits, Operand labels, Location location) {
  return Apply(kCrossEntropy, Materialize({logits, std::move(labels)}, {kF32, kI64}, location), {},
               location);
}

Value BatchNormalization(Value x, Operand mean, Operand variance, Operand scale, Operand offset,
                         double epsilon, Location location) {
  return Apply(kBatchNormalization,
               {x, std::move(mean), std::move(variance), std::move(scale), std::move(offset)},
               {{"epsilon", epsilon}}, location);
}

Value LayerNormalization(Value x, Operand scale, Operand offset, double epsilon,
                         Location location) {
  return Apply(kLayerNormalization, {x, std::move(scale), std::move(offset)},
               {{"epsilon", epsilon}}, location);
}

}  // namespace sluice
