// Statistics are taken in at least f32, which is all that `stash_type` is used to ask for.

#include "ops/normalization.h"

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/registry.h"
#include "ops/autodiff/gradients.h"
#include "ops/primitives/primitives.h"
#include "ops/reduction.h"
#include "ops/slicing.h"

namespace sluice::onnx {
namespace {

double Epsilon(const Invocation& op) { return op.Float("epsilon", 1e-5); }

Value Standardized(Value x, const Dims& axes, double epsilon) {
  const Value centred = x - Mean(x, axes, kKeepDims);
  return centred * Rsqrt(Mean(Square(centred), axes, kKeepDims) + epsilon);
}

// A vector with an entry for each channel of `x`, ready to broadcast against it.
Value PerChannel(const Invocation& op, size_t input, Value x, const char* role) {
  return AlignedAt(As(OfSizes(op[input], {x.shape()[1].size()}, role), x.dtype()), 1, x.rank());
}

// Before opset 14, a node asked for training by having the running statistics as outputs.
Values ExpandBatchNormalization(const Invocation& op) {
  RequireMinimumRank(op[0].type(), 1);
  const Value x = Widened(op[0].rank() == 1 ? ExpandDims(op[0], 1) : op[0]);
  const bool spatial = op.Flag("spatial", true);
  const auto parameter = [&](size_t input, const char* role) {
    if (spatial) return PerChannel(op, input, x, role);
    return Within(AlignedAt(As(op[input], x.dtype()), 1, x.rank()), x, role);
  };
  Value mean = parameter(3, "the mean");
  Value variance = parameter(4, "the variance");
  Values results = Value();
  if (op.Flag("training_mode", op.outputs() > 1)) {
    Dims axes = AxisRange(2, spatial ? x.rank() : 2);
    axes.push_back(0);
    const double momentum = op.Float("momentum", 0.9);
    const auto track = [&](Value& statistic, Value current, Value input) {
      const Value running = (statistic * momentum) + (current * (1 - momentum));
      results.push_back(As(Reshape(running, SizesOf(input)), input.dtype()));
      statistic = current;
    };
    track(mean, Mean(x, axes, kKeepDims), op[3]);
    track(variance, Variance(x, axes, kKeepDims), op[4]);
  }
  const Value y = BatchNormalization(x, mean, variance, parameter(1, "the scale"),
                                     parameter(2, "the bias"), Epsilon(op));
  results.front() = As(Reshape(y, SizesOf(op[0])), op[0].dtype());
  return results;
}

Value ExpandInstanceNormalization(const Invocation& op) {
  RequireMinimumRank(op[0].type(), 2);
  const Value x = Widened(op[0]);
  const Value y = Standardized(x, AxisRange(2, x.rank()), Epsilon(op));
  return As((y * PerChannel(op, 1, x, "the scale")) + PerChannel(op, 2, x, "the bias"),
            op[0].dtype());
}

Value ExpandGroupNormalization(const Invocation& op) {
  RequireMinimumRank(op[0].type(), 2);
  const Sizes sizes = SizesOf(op[0]);
  const int64_t groups = op.Get<int64_t>("num_groups");
  if (groups < 1 || sizes[1] % groups != 0) {
    Fail("shape-mismatch", "the channels of %s do not divide into %d groups",
         ToString(op[0].type()), groups);
  }
  const Sizes grouped = {sizes[0], groups, Product(sizes, 1, sizes.size()) / groups};
  Value y = Standardized(Reshape(Widened(op[0]), grouped), {2}, Epsilon(op));
  // The scale and the bias went by group until opset 21, and by channel since.
  if (op.opset() >= 21) y = Reshape(y, sizes);
  y = (y * PerChannel(op, 1, y, "the scale")) + PerChannel(op, 2, y, "the bias");
  return As(Reshape(y, sizes), op[0].dtype());
}

Dims TrailingAxes(const Invocation& op) {
  return AxisRange(op.Axis(-1, op[0].rank()), op[0].rank());
}

Values ExpandLayerNormalization(const Invocation& op) {
  const Dims axes = TrailingAxes(op);
  const Value scale = Within(op[1], op[0], "the scale");
  const Value bias =
      op.HasInput(2) ? Within(op[2], op[0], "the bias") : Zeros(op, op[0].dtype(), {});
  if (axes.size() == 1 && op.outputs() == 1)
    return LayerNormalization(op[0], scale, bias, Epsilon(op));
  const Value x = Widened(op[0]);
  const Value mean = Mean(x, axes, kKeepDims);
  const Value factor = Rsqrt(Mean(Square(x - mean), axes, kKeepDims) + Epsilon(op));
  const Value y = ((x - mean) * factor * Widened(scale)) + Widened(bias);
  if (op.outputs() == 1) return As(y, op[0].dtype());
  const DType stash = op.Type("stash_type", kF32);
  return std::vector{As(y, op[0].dtype()), As(mean, stash), As(factor, stash)};
}

Value ExpandRMSNormalization(const Invocation& op) {
  const Value x = Widened(op[0]);
  const Value y = x * Rsqrt(Mean(Square(x), TrailingAxes(op), kKeepDims) + Epsilon(op));
  return As(y, op[1].dtype()) * Within(op[1], x, "the scale");
}

Value ExpandMeanVarianceNormalization(const Invocation& op) {
  Dims axes = op.attributes.GetOr("axes", Dims{0, 2, 3});
  if (axes.empty()) axes = AxisRange(0, op[0].rank());
  const Value x = Widened(op[0]);
  const Value deviation = Sqrt(Variance(x, axes, kKeepDims)) + op.Float("epsilon", 1e-9);
  return As((x - Mean(x, axes, kKeepDims)) / deviation, op[0].dtype());
}

Value ExpandLpNormalization(const Invocation& op) {
  const int64_t p = op.Int("p", 2);
  if (p != 1 && p != 2) FailAsUnsupported("p", std::to_string(p));
  const int axis = op.Axis(-1, op[0].rank());
  const Value x = Widened(op[0]);
  // Divided by their largest, the elements have a norm that neither overflows nor vanishes.
  const Value largest = StopGradient(Max(Abs(x), axis, kKeepDims));
  const Value scaled = x / Where((largest > 0) & IsFinite(largest), largest, 1);
  const Value total = Sum(p == 1 ? Abs(scaled) : Square(scaled), axis, kKeepDims);
  const Value divisor = Where(Equal(total, 0), 1, total);
  return As(scaled / (p == 1 ? divisor : Sqrt(divisor)), op[0].dtype());
}

// `LocalResponseNormalization` has no windows of even size.
Value ExpandLRN(const Invocation& op) {
  RequireMinimumRank(op[0].type(), 2);
  const int64_t size = op.Get<int64_t>("size");
  if (size < 1) FailAsUnsupported("size", std::to_string(size));
  const Value x = Widened(MoveChannelsLast(op[0]));
  Dims low(x.rank(), 0);
  Dims high(x.rank(), 0);
  low.back() = (size - 1) / 2;
  high.back() = size / 2;
  const Value neighbours = primitive::Windows(Pad(Square(x), low, high), x.rank() - 1, size, 1, 1);
  const Value scale = op.Float("bias", 1) + (op.Float("alpha", 1e-4) * Mean(neighbours, -1));
  return MoveChannelsFirst(As(x * Pow(scale, -op.Float("beta", 0.75)), op[0].dtype()));
}

const bool kRegistered = RegisterOnnxOps({
    {"BatchNormalization", 6, "T, S, S, U, U -> T, U, U",
     "epsilon is_test momentum spatial training_mode", ExpandBatchNormalization},
    {"InstanceNormalization", 1, "T, T, T -> T", "epsilon", ExpandInstanceNormalization},
    {"GroupNormalization", 18, "T, T, T -> T", "epsilon num_groups stash_type",
     ExpandGroupNormalization},
    // It is standard from opset 17, but ONNX Runtime's optimiser writes it into older models too.
    {"LayerNormalization", 1, "T, T, T? -> T, stash_type|f32, stash_type|f32",
     "axis epsilon stash_type", ExpandLayerNormalization},
    {"RMSNormalization", 23, "T, V -> V", "axis epsilon stash_type", ExpandRMSNormalization},
    {"MeanVarianceNormalization", 9, "T -> T", "axes epsilon", ExpandMeanVarianceNormalization},
    {"LpNormalization", 1, "T -> T", "axis p", ExpandLpNormalization},
    {"LRN", 1, "T -> T", "alpha beta bias size", ExpandLRN},
});

}  // namespace
}  // namespace sluice::onnx
