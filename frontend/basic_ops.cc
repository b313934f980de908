#include "frontend/basic_ops.h"

#include <cmath>

namespace sluice {
namespace {

TensorType DeclaredType(const Inference& op) { return {op.Get(kDTypeAttr), op.Get(kShapeAttr)}; }

TensorType InferPlaceholderWithDefault(const Inference& op) {
  const TensorType declared = DeclaredType(op);
  const TensorType& fallback = op[0];
  const bool same_dtype = fallback.dtype == declared.dtype;
  if (!same_dtype ||
      (fallback.shape.is_static() && !declared.shape.Admits(fallback.shape.sizes()))) {
    Fail(same_dtype ? "shape-mismatch" : "type-mismatch",
         "the default is %s, but the placeholder is %s", ToString(fallback), ToString(declared));
  }
  return declared;
}

// Floats round, as a literal would. Any other change of value is a mistake, as in `integers * 0.5`.
TensorType InferNumber(const Inference& op) {
  const auto& number = op.Get(kValueAttr);
  const DType dtype = op.Get(kDTypeAttr);
  const Tensor converted = number.Cast(dtype);
  if (!IsFloat(dtype) && dtype != kC64 &&
      converted.Cast(kF64).item<double>() != number.Cast(kF64).item<double>()) {
    throw Error(
        Diagnostic{.code = "type-mismatch",
                   .message = absl::StrFormat("%s is used with %s values, which cannot hold it",
                                              ElementToString(number, 0), ToString(dtype)),
                   .help = "convert the other operand with `Cast`"});
  }
  return converted.type();
}

Value FirstInput(const Expansion& op) { return op[0]; }

const OpDef& kPlaceholder =
    RegisterOp({.name = "placeholder",
                .attributes = {kAddedByAttr, kDTypeAttr, kHelpAttr, kShapeAttr},
                .infer = DeclaredType});

const OpDef& kPlaceholderWithDefault = RegisterComposite(
    "PlaceholderWithDefault", {kDTypeAttr, kShapeAttr}, InferPlaceholderWithDefault, FirstInput);

const OpDef& kConstant = RegisterOp({
    .name = "constant",
    .attributes = {kValueAttr, kSessionSeedAttr},
    .traits = {.kind = Kind::kConstant, .is_exact = true},
    .infer = [](const Inference& op) { return op.Get(kValueAttr).type(); },
    .evaluate = [](const Evaluation& op) { return op.Get(kValueAttr); },
});

const OpDef& kNumber = RegisterComposite(
    "Number", {kDTypeAttr, kValueAttr}, InferNumber,
    [](const Expansion& op) { return op.Constant(op.Get(kValueAttr).Cast(op.Get(kDTypeAttr))); });

const OpDef& kIdentity = RegisterComposite(
    "Identity", {kUnknownOpAttr, kSignatureKeyAttr}, [](const Inference& op) { return op[0]; },
    FirstInput);

const OpDef& kArgument =
    RegisterOp({.name = "argument", .attributes = {kIndexAttr}, .role = Role::kArgument});

}  // namespace

void CheckNumberStaysFinite(const Attributes& attributes) {
  const auto& number = attributes.Get(kValueAttr);
  const DType dtype = attributes.Get(kDTypeAttr);
  const auto is_infinite = [](const Tensor& x) { return std::isinf(x.Cast(kF64).item<double>()); };
  if (!IsFloat(dtype) || is_infinite(number) || !is_infinite(number.Cast(dtype))) return;
  throw Error(Diagnostic{
      .code = "type-mismatch",
      .message = absl::StrFormat("%s is too large for %s, and would become an infinity",
                                 ElementToString(number, 0), ToString(dtype)),
      .help = "use a wider type, or write the infinity; `Tensor(number)` keeps a `double` as f64"});
}

const OpDef& ArgumentOp() { return kArgument; }
const OpDef& PlaceholderOp() { return kPlaceholder; }
const OpDef& PlaceholderWithDefaultOp() { return kPlaceholderWithDefault; }
const OpDef& ConstantOp() { return kConstant; }
const OpDef& NumberOp() { return kNumber; }
const OpDef& IdentityOp() { return kIdentity; }

}  // namespace sluice
