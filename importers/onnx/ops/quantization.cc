#include "importers/onnx/ops/quantization.h"

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/linear_algebra.h"
#include "importers/onnx/ops/registry.h"
#include "importers/onnx/ops/windows.h"
#include "ops/picking.h"
#include "ops/primitives/dequantize.h"
#include "ops/reduction.h"

namespace sluice::onnx {
namespace {

constexpr const char* kConvolutionAttributes = "auto_pad dilations group kernel_shape pads strides";

bool IsSingle(Value x) { return ElementCount(SizesOf(x)) == 1; }

// `Spread` for the ops that have `axis` and `block_size`.
Value Blockwise(const Invocation& op, Value parameter) {
  const Value x = op[0];
  const int64_t block = op.Int("block_size", 0);
  if (IsSingle(parameter)) return Reshape(parameter, {});
  const int axis = op.Axis(1, x.rank());
  if (block <= 0) return Spread(parameter, x, axis);
  Sizes sizes = SizesOf(x);
  Dims blocks(int64_t{sizes[axis]});
  for (int64_t i = 0; i < sizes[axis]; ++i) blocks[i] = i / block;
  sizes[axis] = blocks.empty() ? 0 : blocks.back() + 1;
  return PickAlong(OfSizes(parameter, sizes, "the scale or zero point"), axis, blocks);
}

Value ExpandQuantizeLinear(const Invocation& op) {
  const DType precision = op.Type("precision", IsFloat(op[1].dtype()) ? op[1].dtype() : kF32);
  const Value zero_point =
      op.HasInput(2) ? Blockwise(op, op[2]) : Zeros(op, op.Type("output_dtype", kU8), {});
  return Quantized(As(op[0], precision) / As(Blockwise(op, op[1]), precision), zero_point);
}

// A matrix of bytes in whole blocks, in the form that a matmul can read without widening it first.
std::optional<Value> AsBlocks(const Invocation& op) {
  const int64_t block = op.Int("block_size", 0);
  if (block < 1 || op[0].rank() != 2 || op[1].rank() != 2 || SizeOf(op[0].dtype()) != 1)
    return std::nullopt;
  const int axis = op.Axis(1, 2);
  if (SizeAt(op[0], axis) % block != 0) return std::nullopt;
  const auto turned = [&](Value x) { return axis == 0 ? SwapAxes(x) : x; };
  Sizes sizes = SizesOf(op[0]);
  sizes[axis] /= block;
  const Value scales = turned(Widened(OfSizes(op[1], sizes, "the scale")));
  const Value zero_points =
      op.HasInput(2) ? Cast(turned(OfSizes(op[2], sizes, "the zero point")), scales.dtype())
                     : ZerosLike(scales);
  const Value codes = Reshape(turned(op[0]), {sizes[1 - axis], sizes[axis], block});
  return turned(primitive::Dequantize(codes, scales, zero_points, {}));
}

// Floats stand for those of 8 or 4 bits here.
Value ExpandDequantizeLinear(const Invocation& op) {
  RequireDType(op[0].type(), Accepts::kNumbers);
  if (const std::optional<Value> blocks = AsBlocks(op))
    return As(*blocks, op.Type("output_dtype", op[1].dtype()));
  const Value scale = Widened(Blockwise(op, op[1]));
  Value x = Cast(op[0], scale.dtype());
  if (op.HasInput(2)) x -= Cast(Blockwise(op, op[2]), scale.dtype());
  return As(x * scale, op.Type("output_dtype", op[1].dtype()));
}

Values ExpandDynamicQuantizeLinear(const Invocation& op) {
  // Row by row first, which threads can share.
  const Axes rows = op[0].rank() > 1 ? Axes(-1) : Axes();
  const Value least = Minimum(Min(Min(op[0], rows)), 0);
  const Value range = Maximum(Max(Max(op[0], rows)), 0) - least;
  const Value scale = Where(Equal(range, 0), 1, range / 255);
  const Value zero_point = Cast(Round(-least / scale), kU8);
  return std::vector{Quantized(op[0] / scale, zero_point), scale, zero_point};
}

// The inputs of both are two operands, each with its scale and zero point, then the result's two.
Value Requantized(const Invocation& op, Value sums, int64_t left_axis, int64_t right_axis) {
  const auto scale = [&](size_t input, int64_t axis) {
    return Widened(Spread(op[input], sums, axis));
  };
  const Value factor =
      scale(1, left_axis) * scale(4, right_axis) / Widened(op.Scalar(6, "the scale"));
  return Quantized(Cast(sums, factor.dtype()) * factor, op.Scalar(7, "the zero point"));
}

Value ExpandQLinearMatMul(const Invocation& op) {
  return Requantized(
      op, MatrixProduct(Centred(op[0], op.Optional(2), -2), Centred(op[3], op.Optional(5), -1)), -2,
      -1);
}

Value ExpandQLinearConv(const Invocation& op) {
  Value sums = Convolve(op, Centred(op[0], op.Optional(2), 1), Centred(op[3], op.Optional(5), 0));
  op.Scalar(1, "the input's scale");
  if (op.HasInput(8)) sums += OfSizes(op[8], {sums.shape()[-1].size()}, "the bias");
  return MoveChannelsFirst(Requantized(op, sums, -1, -1));
}

const bool kRegistered = RegisterOnnxOps({
    {"QuantizeLinear", 10, "_, _, Z? -> Z|output_dtype|u8",
     "axis block_size output_dtype precision saturate", ExpandQuantizeLinear},
    {"DequantizeLinear", 10, "T, S, T? -> output_dtype|S", "axis block_size output_dtype",
     ExpandDequantizeLinear},
    {"com.microsoft.QuantizeLinear", 1, "_, _, Z? -> Z|u8", "axis", ExpandQuantizeLinear},
    {"com.microsoft.DequantizeLinear", 1, "T, S, T? -> S", "axis", ExpandDequantizeLinear},
    {"DynamicQuantizeLinear", 11, "f32 -> u8, f32, u8", "", ExpandDynamicQuantizeLinear},
    {"MatMulInteger", 10, "A, B, A?, B? -> i32", "",
     [](const Invocation& op) {
       return MatrixProduct(Centred(op[0], op.Optional(2), -2), Centred(op[1], op.Optional(3), -1));
     }},
    {"ConvInteger", 10, "A, B, A?, B? -> i32", kConvolutionAttributes,
     [](const Invocation& op) {
       return MoveChannelsFirst(
           Convolve(op, Centred(op[0], op.Optional(2), 1), Centred(op[1], op.Optional(3), 0)));
     }},
    {"QLinearMatMul", 10, "A, S, A, B, S, B, S, Y -> Y", "", ExpandQLinearMatMul},
    {"QLinearConv", 10, "A, S, A, B, S, B, S, Y, i32? -> Y", kConvolutionAttributes,
     ExpandQLinearConv},
});

}  // namespace

Value Spread(Value parameter, Value x, int64_t axis) {
  if (IsSingle(parameter)) return Reshape(parameter, {});
  if (parameter.rank() == 1) parameter = AlongAxis(parameter, axis, x.rank());
  return Within(parameter, x, "the scale or zero point");
}

Value Centred(Value codes, Value zero_point, int64_t axis) {
  RequireDType(codes.type(), Accepts::kIntegers);
  const Value x = Cast(codes, kI32);
  return zero_point.node() != nullptr ? x - Cast(Spread(zero_point, x, axis), kI32) : x;
}

Value Quantized(Value scaled, Value zero_point) {
  RequireDType(zero_point.type(), Accepts::kIntegers, "the zero point");
  const Value rounded = Widened(Round(scaled));
  return Cast(rounded + Cast(zero_point, rounded.dtype()), zero_point.dtype());
}

}  // namespace sluice::onnx
