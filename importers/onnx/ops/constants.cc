// Ops that make a tensor from its description.

#include "importers/onnx/ops/constants.h"

#include <algorithm>
#include <cmath>

#include "importers/common/arguments.h"
#include "importers/common/arithmetic.h"
#include "importers/onnx/ops/registry.h"
#include "ops/elimination.h"
#include "ops/indexing.h"
#include "ops/matrices.h"
#include "ops/primitives/math.h"
#include "ops/primitives/primitives.h"
#include "ops/ranges.h"

namespace sluice::onnx {
namespace {

Value ExpandConstantOfShape(const Invocation& op) {
  return Filled(op, op.attributes.GetOr("value", Tensor(0.0F)).Reshaped({}), KnownSizes(op, 0));
}

Value ExpandEyeLike(const Invocation& op) {
  const Value ones = Equal(DiagonalNumbers(OfRank(op[0], 2, "the input")), op.Int("k", 0));
  return Cast(ones, op.Type("dtype", op[0].dtype()));
}

Value ExpandTrilu(const Invocation& op) {
  const Operand k = op.HasInput(1) ? Operand(op.Scalar(1, "`k`")) : 0;
  return op.Flag("upper", true) ? UpperTriangle(op[0], k) : LowerTriangle(op[0], k);
}

Value ExpandRange(const Invocation& op) {
  const Value start = op.Scalar(0, "the start");
  const Value limit = op.Scalar(1, "the limit");
  const Value delta = op.Scalar(2, "the delta");
  if (IsInteger(start.dtype())) return IntegerRange(op, start, limit, delta);
  if (const std::optional<Value> range = OpenRangeOfFloats(op, start, limit, delta)) return *range;
  // Floats round their difference, as in ONNX Runtime.
  const auto steps = op.Known(Cast(AtLeastF32(limit) - AtLeastF32(start), kF64) / Cast(delta, kF64))
                         .item<double>();
  if (!std::isfinite(steps) || steps > kMaxElements) {
    Fail("invalid-argument", "a range cannot have %g steps", steps);
  }
  return Progression(start, delta, static_cast<int64_t>(std::max(std::ceil(steps), 0.0)));
}

const bool kRegistered = RegisterOnnxOps({
    {"Constant", 1, "-> value",
     "value sparse_value value_float value_floats value_int value_ints value_string value_strings",
     [](const Invocation& op) { return op.Constant(ConstantValue(op.attributes)); }},
    {"ConstantOfShape", 9, "i64 -> value|f32", "value", ExpandConstantOfShape},
    {"EyeLike", 9, "T -> dtype|T", "dtype k", ExpandEyeLike},
    {"Trilu", 14, "T, i64? -> T", "upper", ExpandTrilu},
    // Halves always count in f32.
    {"Range", 11, "T, T, T -> T", "stash_type", ExpandRange},
});

}  // namespace

std::optional<Tensor> ListAsTensor(const Attributes& attributes, std::string_view name) {
  for (const auto& [key, value] : attributes.entries()) {
    if (key != name) continue;
    if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
    if (const auto* integers = std::get_if<Dims>(&value)) return Tensor::Vector(*integers);
    if (const auto* floats = std::get_if<std::vector<double>>(&value))
      return Tensor::Vector(*floats).Cast(kF32);
    const auto& strings = attributes.Get<std::vector<std::string>>(name);
    return Tensor::Strings({std::ssize(strings)}, strings);
  }
  return std::nullopt;
}

Tensor ConstantValue(const Attributes& attributes) {
  if (attributes.Has("value_int")) return attributes.Get<int64_t>("value_int");
  if (attributes.Has("value_float"))
    return Tensor(attributes.Get<double>("value_float")).Cast(kF32);
  if (attributes.Has("value_string"))
    return Tensor::String(attributes.Get<std::string>("value_string"));
  for (const char* name : {"value_ints", "value_floats", "value_strings", "sparse_value"}) {
    if (const std::optional<Tensor> value = ListAsTensor(attributes, name)) return *value;
  }
  return attributes.Get<Tensor>("value");
}

}  // namespace sluice::onnx
