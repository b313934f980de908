// What ONNX Runtime's quantiser writes beyond the standard ops. Most widen their inputs, apply a
// standard op, and round its result.

#include "importers/common/arguments.h"
#include "importers/onnx/ops/conversions.h"
#include "importers/onnx/ops/linear_algebra.h"
#include "importers/onnx/ops/quantization.h"
#include "importers/onnx/ops/registry.h"

namespace sluice::onnx {
namespace {

// An input that its scale and its zero point follow.
Value Real(const Invocation& op, size_t input) {
  op.Scalar(input + 1, "the scale");
  return ExpandAs(op, "DequantizeLinear", {op[input], op[input + 1], op.Optional(input + 2)})[0];
}

// By the scale at `input`, and the zero point after it.
Value Rounded(const Invocation& op, Value x, size_t input) {
  const Value zero_point = op.HasInput(input + 1) ? op.Scalar(input + 1, "the zero point")
                                                  : Zeros(op, op[0].dtype(), {});
  return Quantized(x / op.Scalar(input, "the result's scale"), zero_point);
}

auto Unary(const char* name) {
  return [=](const Invocation& op) {
    const bool is_last = op.Flag("channels_last");
    const Value x = is_last ? MoveChannelsFirst(Real(op, 0)) : Real(op, 0);
    const Value y = ExpandAs(op, name, {x}, {}, op.Int("opset", 19))[0];
    return Rounded(op, is_last ? MoveChannelsLast(y) : y, 3);
  };
}

auto Binary(const char* name) {
  return [=](const Invocation& op) {
    return Rounded(op, ExpandAs(op, name, {Real(op, 0), Real(op, 3)})[0], 6);
  };
}

Value ExpandQLinearConcat(const Invocation& op) {
  std::vector<Value> parts;
  for (size_t input = 2; input < op.inputs.size(); input += 3) parts.push_back(Real(op, input));
  return Rounded(op, ExpandAs(op, "Concat", parts)[0], 0);
}

Value Scaled(Value sums, Value left_scale, Value right_scale) {
  return Cast(sums, left_scale.dtype()) *
         (Spread(left_scale, sums, -2) * Spread(right_scale, sums, -1));
}

Value ExpandQGemm(const Invocation& op) {
  const auto matrix = [&](size_t input, const char* flag, int64_t axis) {
    const Value codes = OfRank(op[input], 2, "a factor");
    return Centred(op.Flag(flag) ? SwapAxes(codes) : codes, op.Optional(input + 2), axis);
  };
  Value sums = MatrixProduct(matrix(0, "transA", -2), matrix(3, "transB", -1));
  if (op.HasInput(6)) sums += Within(op[6], sums, "`C`");
  const Value y = Scaled(sums, op[1] * op.Float("alpha", 1), op[4]);
  return op.HasInput(8)
             ? Quantized(y / op.Scalar(7, "the result's scale"), op.Scalar(8, "the zero point"))
             : y;
}

Value ExpandMatMulIntegerToFloat(const Invocation& op) {
  const Value sums =
      MatrixProduct(Centred(op[0], op.Optional(4), -2), Centred(op[1], op.Optional(5), -1));
  const Value y = As(Scaled(sums, Widened(op[2]), Widened(op[3])), op[2].dtype());
  return Biased(op, y, 6);
}

Value ExpandDynamicQuantizeMatMul(const Invocation& op) {
  const Values x = ExpandAs(op, "DynamicQuantizeLinear", {op[0]});
  return ExpandAs(op, "com.microsoft.MatMulIntegerToFloat",
                  {x[0], op[1], x[1], op[2], x[2], op.Optional(3), op.Optional(4)})[0];
}

// Its weights are [directions, inputs, gates]. The activations are not rounded, which is only more
// accurate.
Values ExpandDynamicQuantizeLstm(const Invocation& op) {
  std::vector<Value> inputs(8);
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = op.Optional(i);
  for (const size_t input : {1, 2}) {
    const Value codes = SwapAxes(OfRank(op[input], 3, "the weights"));
    const auto parameter = [&](size_t at) {
      return Within(AlignedAt(Cast(op[at], kF32), 0, 3), codes, "the scale or zero point");
    };
    inputs[input] = (Cast(codes, kF32) - parameter((2 * input) + 7)) * parameter((2 * input) + 6);
  }
  return ExpandAs(op, "LSTM", inputs);
}

constexpr const char* kUnary = "T, f32, T?, f32, T? -> T";
constexpr const char* kBinary = "T, f32, T?, T, f32, T?, f32, T? -> T";

const bool kRegistered = RegisterOnnxOps({
    {"com.microsoft.QLinearAdd", 1, kBinary, "", Binary("Add")},
    {"com.microsoft.QLinearMul", 1, kBinary, "", Binary("Mul")},
    {"com.microsoft.QLinearSigmoid", 1, kUnary, "", Unary("Sigmoid")},
    {"com.microsoft.QLinearLeakyRelu", 1, kUnary, "alpha", Unary("LeakyRelu")},
    {"com.microsoft.QLinearSoftmax", 1, kUnary, "axis opset", Unary("Softmax")},
    {"com.microsoft.QLinearAveragePool", 1, kUnary,
     "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
     Unary("AveragePool")},
    {"com.microsoft.QLinearGlobalAveragePool", 1, kUnary, "channels_last",
     Unary("GlobalAveragePool")},
    {"com.microsoft.QLinearConcat", 1, "f32, T, _... -> T", "axis", ExpandQLinearConcat},
    {"com.microsoft.QLinearWhere", 1, "bool, T, f32, T, T, f32, T, f32, T -> T", "",
     [](const Invocation& op) { return Rounded(op, Where(op[0], Real(op, 1), Real(op, 4)), 7); }},
    {"com.microsoft.QGemm", 1, "A, f32, A, B, f32, B?, i32?, f32?, Y? -> Y|f32",
     "alpha transA transB", ExpandQGemm},
    {"com.microsoft.MatMulIntegerToFloat", 1, "A, B, T, T, A?, B?, T? -> T", "",
     ExpandMatMulIntegerToFloat},
    {"com.microsoft.DynamicQuantizeMatMul", 1, "f32, B, f32, B?, f32? -> f32", "",
     ExpandDynamicQuantizeMatMul},
    {"com.microsoft.DynamicQuantizeLSTM", 1,
     "f32, W, W, f32?, i32?, f32?, f32?, f32?, f32, W, f32, W -> f32, f32, f32",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget",
     ExpandDynamicQuantizeLstm},
});

}  // namespace
}  // namespace sluice::onnx
