#include "ops/normalization.h"

#include "ops/array.h"
#include "ops/autodiff/gradients.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/precision.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"
#include "ops/shape_rules.h"

namespace sluice {
namespace {

constexpr Attr<int64_t> kIgnoredLabelAttr("ignored_label", Presence::kOptional);
constexpr Attr<double> kEpsilonAttr("epsilon");
constexpr Attr<int64_t> kGroupsAttr("groups");

// `function` gets its input less the largest element along the axis, so that `Exp` cannot overflow.
const OpDef& RegisterSoftmax(const char* name, Value (*function)(Value, int64_t)) {
  return RegisterComposite(
      name, {kAxisAttr},
      [](const Inference& op) {
        RequireDType(op[0], Accepts::kFloats);
        if (op[0].shape.has_rank()) NormalizeAxis(op.Get(kAxisAttr), op[0].shape.rank());
        return op[0];
      },
      [=](const Expansion& op) {
        const int64_t axis = op.Get(kAxisAttr);
        return InAtLeastF32(op[0], [&](Value x) {
          return function(x - StopGradient(Max(x, axis, kKeepDims)), axis);
        });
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
  if (op.Has(kIgnoredLabelAttr))
    RequireDType(op[1], Accepts::kIntegers, "labels of which one is ignored");
  if (!numbered) RequireSameDType(op.inputs);
  const Shape rows = WithoutLastAxes(op[0].shape, 1);
  const Shape& wanted = numbered ? rows : op[0].shape;
  if (!MayAgree(wanted, op[1].shape)) {
    Fail("shape-mismatch", "the logits %s take labels of shape %s, not %s", ToString(op[0]),
         ToString(wanted), ToString(op[1]));
  }
  return {op[0].dtype, rows};
}

Value Counts(const Expansion& op) { return NotEqual(Cast(op[1], kI64), op.Get(kIgnoredLabelAttr)); }

Value ExpandCrossEntropy(const Expansion& op) {
  if (op.Has(kIgnoredLabelAttr)) {
    // An ignored row may hold anything, and must not put NaN into the gradient.
    const Value counts = Counts(op);
    return Where(
        counts,
        SoftmaxCrossEntropy(Where(ExpandDims(counts, -1), op[0], 0), Where(counts, op[1], 0)), 0);
  }
  const Value log_probabilities = LogSoftmax(op[0]);
  if (IsInteger(op[1].dtype())) {
    return -Gather(log_probabilities, op[1], {.axis = -1, .batch_axes = op[1].rank()});
  }
  // A masked class has a logit of -inf and a label of zero, and adds nothing.
  return -Sum(Where(Equal(op[1], 0), 0, op[1] * log_probabilities), -1);
}

const OpDef& kCrossEntropy = RegisterComposite("SoftmaxCrossEntropy", {kIgnoredLabelAttr},
                                               InferCrossEntropy, ExpandCrossEntropy);

const OpDef& kMeanCrossEntropy = RegisterComposite(
    "MeanSoftmaxCrossEntropy", {kIgnoredLabelAttr},
    [](const Inference& op) { return TensorType{InferCrossEntropy(op).dtype, {}}; },
    [](const Expansion& op) {
      return InAtLeastF32(ExpandCrossEntropy(op), [&](Value losses) {
        return Sum(losses) / Cast(Maximum(Sum(Cast(Counts(op), kI64)), 1), losses.dtype());
      });
    });

const OpDef& kBatchNormalization = RegisterComposite(
    "BatchNormalization", {kEpsilonAttr}, Elementwise(Accepts::kFloats), [](const Expansion& op) {
      return InAtLeastF32(op[0], [&](Value x) {
        const auto input = [&](size_t i) { return Cast(op[i], x.dtype()); };
        // The mean goes first: scaling would round `x` before a large mean cancels.
        const Value factor = input(3) * Rsqrt(input(2) + op.Get(kEpsilonAttr));
        return ((x - input(1)) * factor) + input(4);
      });
    });

// With a mean of zero and a variance of one over `axes`.
Value Standardized(Value x, const Axes& axes, double epsilon) {
  const Value centred = x - Mean(x, axes, kKeepDims);
  return centred * Rsqrt(Mean(Square(centred), axes, kKeepDims) + epsilon);
}

const OpDef& kLayerNormalization = RegisterComposite(
    "LayerNormalization", {kEpsilonAttr},
    [](const Inference& op) {
      RequireMinimumRank(op[0], 1);
      return Elementwise(Accepts::kFloats)(op);
    },
    [](const Expansion& op) {
      return InAtLeastF32(op[0], [&](Value x) {
        return (Standardized(x, -1, op.Get(kEpsilonAttr)) * Cast(op[1], x.dtype())) +
               Cast(op[2], x.dtype());
      });
    });

TensorType InferGroupNormalization(const Inference& op) {
  RequireMinimumRank(op[0], 2);
  const int64_t groups = op.Get(kGroupsAttr);
  if (groups < 1 || (op[0].shape[-1].is_known() && op[0].shape[-1].size() % groups != 0))
    Fail("shape-mismatch", "cannot divide the channels of %s into %d groups", ToString(op[0]),
         groups);
  return Elementwise(Accepts::kFloats)(op)[0];
}

Value ExpandGroupNormalization(const Expansion& op) {
  return InAtLeastF32(op[0], [&](Value x) {
    const Sizes sizes = SizesOf(x);
    const int64_t groups = op.Get(kGroupsAttr);
    const Value grouped = primitive::Reshape(
        x, {sizes[0], Product(sizes, 1, sizes.size() - 1), groups, sizes.back() / groups});
    const Value standard = Standardized(grouped, {1, 3}, op.Get(kEpsilonAttr));
    return (primitive::Reshape(standard, sizes) * Cast(op[1], x.dtype())) + Cast(op[2], x.dtype());
  });
}

const OpDef& kGroupNormalization =
    RegisterComposite("GroupNormalization", {kEpsilonAttr, kGroupsAttr}, InferGroupNormalization,
                      ExpandGroupNormalization);

const OpDef& kRmsNormalization = RegisterComposite(
    "RmsNormalization", {kEpsilonAttr}, kLayerNormalization.infer, [](const Expansion& op) {
      return InAtLeastF32(op[0], [&](Value x) {
        return x * Rsqrt(Mean(Square(x), -1, kKeepDims) + op.Get(kEpsilonAttr)) *
               Cast(op[1], x.dtype());
      });
    });

Value ApplyIgnoring(const OpDef& op, Value logits, Operand labels, CrossEntropyOptions options,
                    Location location) {
  return Apply(op, Materialize({logits, std::move(labels)}, {kF32, kI64}, location),
               {{kIgnoredLabelAttr, options.ignored_label}}, location);
}

}  // namespace

Value Softmax(Value x, int64_t axis, Location location) {
  return Apply(kSoftmax, {x}, {{kAxisAttr, axis}}, location);
}

Value LogSoftmax(Value x, int64_t axis, Location location) {
  return Apply(kLogSoftmax, {x}, {{kAxisAttr, axis}}, location);
}

Value SoftmaxCrossEntropy(Value logits, Operand labels, Location location) {
  return Apply(kCrossEntropy, Materialize({logits, std::move(labels)}, {kF32, kI64}, location), {},
               location);
}

Value SoftmaxCrossEntropy(Value logits, Operand labels, CrossEntropyOptions options,
                          Location location) {
  return ApplyIgnoring(kCrossEntropy, logits, std::move(labels), options, location);
}

Value MeanSoftmaxCrossEntropy(Value logits, Operand labels, CrossEntropyOptions options,
                              Location location) {
  return ApplyIgnoring(kMeanCrossEntropy, logits, std::move(labels), options, location);
}

Value GroupNormalization(Value x, int64_t groups, Operand scale, Operand offset, double epsilon,
                         Location location) {
  return Apply(kGroupNormalization, {x, std::move(scale), std::move(offset)},
               {{kGroupsAttr, groups}, {kEpsilonAttr, epsilon}}, location);
}

Value RmsNormalization(Value x, Operand scale, double epsilon, Location location) {
  return Apply(kRmsNormalization, {x, std::move(scale)}, {{kEpsilonAttr, epsilon}}, location);
}

Value BatchNormalization(Value x, Operand mean, Operand variance, Operand scale, Operand offset,
                         double epsilon, Location location) {
  return Apply(kBatchNormalization,
               {x, std::move(mean), std::move(variance), std::move(scale), std::move(offset)},
               {{kEpsilonAttr, epsilon}}, location);
}

Value LayerNormalization(Value x, Operand scale, Operand offset, double epsilon,
                         Location location) {
  return Apply(kLayerNormalization, {x, std::move(scale), std::move(offset)},
               {{kEpsilonAttr, epsilon}}, location);
}

}  // namespace sluice
