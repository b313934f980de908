// Biases, batch normalisation, softmax and cross-entropy.

#include "ops/normalization.h"

#include "importers/tensorflow/ops/arguments.h"
#include "importers/tensorflow/ops/registry.h"
#include "ops/array.h"
#include "ops/by_sizes.h"
#include "ops/indexing.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/primitives/type_rules.h"
#include "ops/reduction.h"

namespace sluice::tensorflow {
namespace {

// An input with its channels last, in `dtype`.
Value Activations(const Expansion& op, size_t input, DType dtype) {
  RequireMinimumRank(op[input].type(), 2, "the input");
  const Value x = ToChannelsLast(op, op[input]);
  return x.dtype() == dtype ? x : Cast(x, dtype);
}

// The way back, to the layout and type of the first input.
Value LikeInput(const Expansion& op, Value y) {
  return FromChannelsLast(op, y.dtype() == op[0].dtype() ? y : Cast(y, op[0].dtype()));
}

Value PerChannel(Value parameter, Value x, std::string_view role) {
  return OfSizes(parameter, {x.shape()[-1].size()}, role);
}

Dims AllButChannels(Value x) { return AxisRange(0, x.rank() - 1); }

double Epsilon(const Expansion& op) { return op.attributes.GetOr("epsilon", double{1e-4F}); }
bool IsTraining(const Expansion& op) { return op.attributes.GetOr("is_training", true); }

Value ExpandBiasAdd(const Expansion& op) {
  const Value x = Activations(op, 0, op[0].dtype());
  return LikeInput(op, x + PerChannel(op[1], x, "the bias"));
}

Value ExpandBiasAddGrad(const Expansion& op) {
  const Value dy = Activations(op, 0, op[0].dtype());
  return Sum(dy, AllButChannels(dy));
}

// The outputs are the result, the new running mean and variance, the mean and variance that were
// used, and a scratch tensor that only GPUs fill.
Values ExpandFusedBatchNorm(const Expansion& op) {
  const Value x = Activations(op, 0, op[1].dtype());
  const bool training = IsTraining(op);
  const Value mean = training ? Mean(x, AllButChannels(x)) : PerChannel(op[3], x, "the mean");
  const Value variance =
      training ? Variance(x, AllButChannels(x)) : PerChannel(op[4], x, "the variance");
  const Value y = BatchNormalization(x, mean, variance, PerChannel(op[1], x, "the scale"),
                                     PerChannel(op[2], x, "the offset"), Epsilon(op));
  std::vector outputs = {LikeInput(op, y),        mean, variance, mean, variance,
                         Zeros(op, x.dtype(), {})};
  if (!training) return outputs;

  const Value count = primitive::SizeValue(op.store, Product(SizesOf(x), 0, x.rank() - 1), kF64);
  outputs[2] = variance * Cast(count / Maximum(count - 1, 1), variance.dtype());
  if (const double rate = op.attributes.GetOr("exponential_avg_factor", 1.0); rate != 1) {
    outputs[1] = ((1 - rate) * PerChannel(op[3], x, "the mean")) + (rate * outputs[1]);
    outputs[2] = ((1 - rate) * PerChannel(op[4], x, "the variance")) + (rate * outputs[2]);
  }
  return outputs;
}

// The gradients of the input, the scale and the offset, and two outputs that are always empty.
Values ExpandFusedBatchNormGrad(const Expansion& op) {
  OfSizes(op[0], SizesOf(op[1]), "the gradient");
  const Value dy = Activations(op, 0, op[2].dtype());
  const Value x = Activations(op, 1, op[2].dtype());
  const Value factor = Rsqrt(PerChannel(op[4], x, "the variance") + Epsilon(op));
  const Value normalized = (x - PerChannel(op[3], x, "the mean")) * factor;
  const Value dscale = Sum(dy * normalized, AllButChannels(x));
  const Value doffset = Sum(dy, AllButChannels(x));
  const Value count = primitive::SizeLike(dy, Product(SizesOf(x), 0, x.rank() - 1));
  const Value centred =
      IsTraining(op) ? dy - (doffset / count) - (normalized * (dscale / count)) : dy;
  const Value dx = centred * (PerChannel(op[2], x, "the scale") * factor);
  const Value nothing = Zeros(op, x.dtype(), {0});
  return std::vector{LikeInput(op, dx), dscale, doffset, nothing, nothing};
}

Value ExpandGlobalNormalization(const Expansion& op) {
  const Value x = OfRank(op[0], 4, "the input");
  const Value scale = PerChannel(op[4], x, "the scale");
  return BatchNormalization(x, PerChannel(op[1], x, "the mean"),
                            PerChannel(op[2], x, "the variance"),
                            op.Get<bool>("scale_after_normalization") ? scale : OnesLike(scale),
                            PerChannel(op[3], x, "the offset"), op.Get<double>("variance_epsilon"));
}

// Both give the loss and its gradient.
Values ExpandCrossEntropy(const Expansion& op) {
  const Sizes sizes = BroadcastShapes(op[0].shape(), op[1].shape()).symbolic_sizes();
  const Value logits = OfRank(BroadcastToSizes(op[0], sizes), 2, "the logits");
  const Value labels = BroadcastToSizes(op[1], sizes);
  return std::vector{SoftmaxCrossEntropy(logits, labels), Softmax(logits) - labels};
}

Values ExpandSparseCrossEntropy(const Expansion& op) {
  const Value logits = OfRank(op[0], 2, "the logits");
  const Value labels = OneHot(op[1], logits.shape()[1].size(), logits.dtype());
  const Value loss = SoftmaxCrossEntropy(logits, op[1]);
  return std::vector{loss, Softmax(logits) - labels};
}

const bool kRegistered = RegisterTensorFlowOps({
    {"BiasAdd BiasAddV1", "T, T -> T", ExpandBiasAdd},
    {"BiasAddGrad", "T -> T", ExpandBiasAddGrad},

    {"FusedBatchNorm",
     "T, T, T, T, T -> y:T, batch_mean:T, batch_variance:T, reserve_space_1:T, reserve_space_2:T",
     ExpandFusedBatchNorm},
    {"FusedBatchNormV2",
     "T, U, U, U, U -> y:T, batch_mean:U, batch_variance:U, reserve_space_1:U, reserve_space_2:U",
     ExpandFusedBatchNorm},
    {"FusedBatchNormV3",
     "T, U, U, U, U -> y:T, batch_mean:U, batch_variance:U, reserve_space_1:U, reserve_space_2:U, "
     "reserve_space_3:U",
     ExpandFusedBatchNorm},
    {"FusedBatchNormGrad",
     "T, T, T, T, T -> x_backprop:T, scale_backprop:T, offset_backprop:T, reserve_space_3:T, "
     "reserve_space_4:T",
     ExpandFusedBatchNormGrad},
    {"FusedBatchNormGradV2",
     "T, T, U, U, U -> x_backprop:T, scale_backprop:U, offset_backprop:U, reserve_space_3:U, "
     "reserve_space_4:U",
     ExpandFusedBatchNormGrad},
    {"FusedBatchNormGradV3",
     "T, T, U, U, U, U -> x_backprop:T, scale_backprop:U, offset_backprop:U, reserve_space_4:U, "
     "reserve_space_5:U",
     ExpandFusedBatchNormGrad},
    {"BatchNormWithGlobalNormalization", "T, T, T, T, T -> T", ExpandGlobalNormalization},

    {"Softmax", "T -> T", [](const Expansion& op) { return Softmax(op[0]); }},
    {"LogSoftmax", "T -> T", [](const Expansion& op) { return LogSoftmax(op[0]); }},
    {"SoftmaxCrossEntropyWithLogits", "T, T -> loss:T, backprop:T", ExpandCrossEntropy},
    {"SparseSoftmaxCrossEntropyWithLogits", "T, Tlabels -> loss:T, backprop:T",
     ExpandSparseCrossEntropy},
});

}  // namespace
}  // namespace sluice::tensorflow
