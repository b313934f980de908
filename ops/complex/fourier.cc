#include "ops/complex/fourier.h"

#include "ops/array.h"
#include "ops/complex/complex.h"
#include "ops/complex/transforms.h"
#include "ops/primitives/type_rules.h"

namespace sluice {
namespace {

constexpr Attr<bool> kInverseAttr("inverse");
constexpr Attr<int64_t> kLengthAttr("length");

void Require(const TensorType& type, DType dtype) {
  if (type.dtype == dtype) return;
  throw Error(
      Diagnostic{.code = "type-mismatch",
                 .message = "the operand must hold " + ToString(dtype) + ", not " + ToString(type),
                 .help = "nothing converts by itself; use `Cast`"});
}

int64_t AxisOf(const auto& op) { return op.Get(kAxisAttr); }

const OpDef& kFft = RegisterComposite(
    "Fft", {kAxisAttr, kInverseAttr},
    [](const Inference& op) {
      if (op[0].dtype != kC64) Require(op[0], kF32);
      return TensorType{kC64, WithDim(op[0].shape, AxisOf(op), op[0].shape[AxisOf(op)])};
    },
    [](const Expansion& op) {
      return Transformed(op[0], static_cast<int>(AxisOf(op)), op.Get(kInverseAttr));
    });

const OpDef& kRealFft = RegisterComposite(
    "RealFft", {kAxisAttr},
    [](const Inference& op) {
      Require(op[0], kF32);
      const Dim length = op[0].shape[AxisOf(op)];
      return TensorType{kC64,
                        WithDim(op[0].shape, AxisOf(op),
                                length.is_known() ? Dim(HalfSpectrum(length.size())) : Dim())};
    },
    [](const Expansion& op) {
      return Transformed(op[0], static_cast<int>(AxisOf(op)), /*inverse=*/false,
                         HalfSpectrum(SizeAt(op[0], AxisOf(op))));
    });

const OpDef& kInverseRealFft = RegisterComposite(
    "InverseRealFft", {kAxisAttr, kLengthAttr},
    [](const Inference& op) {
      Require(op[0], kC64);
      const int64_t length = ElementCount(Dims{op.Get(kLengthAttr)});
      if (!Unify(op[0].shape[AxisOf(op)], HalfSpectrum(length))) {
        Fail("shape-mismatch", "%s have %s, but the spectrum is %s", CountOf(length, "sample"),
             CountOf(HalfSpectrum(length), "bin"), ToString(op[0]));
      }
      return TensorType{kF32, WithDim(op[0].shape, AxisOf(op), length)};
    },
    [](const Expansion& op) {
      return SwapAxes(RealsFromHalfSpectrum(SwapAxes(op[0], AxisOf(op), -1), op.Get(kLengthAttr)),
                      AxisOf(op), -1);
    });

const OpDef& kMakeComplex = RegisterComposite(
    "MakeComplex", {},
    [](const Inference& op) {
      Require(op[0], kF32);
      Require(op[1], kF32);
      return TensorType{kC64, BroadcastShapes(op[0].shape, op[1].shape)};
    },
    [](const Expansion& op) { return Complex{op[0], op[1]}.AsValue(); });

const OpDef& RegisterPart(const char* name, Value (*part)(Value)) {
  return RegisterComposite(
      name, {},
      [](const Inference& op) {
        Require(op[0], kC64);
        return TensorType{kF32, op[0].shape};
      },
      [=](const Expansion& op) { return part(op[0]); });
}

const OpDef& kRealPart = RegisterPart("RealPart", [](Value x) { return Complex::From(x).real; });
const OpDef& kImaginaryPart =
    RegisterPart("ImaginaryPart", [](Value x) { return Complex::From(x).imaginary; });
const OpDef& kComplexAbs = RegisterPart("ComplexAbs", Magnitude);

}  // namespace

Value Fft(Value x, int64_t axis, Location location) {
  return Apply(kFft, {x}, {{kAxisAttr, axis}, {kInverseAttr, false}}, location);
}

Value InverseFft(Value x, int64_t axis, Location location) {
  return Apply(kFft, {x}, {{kAxisAttr, axis}, {kInverseAttr, true}}, location);
}

Value RealFft(Value x, int64_t axis, Location location) {
  return Apply(kRealFft, {x}, {{kAxisAttr, axis}}, location);
}

Value InverseRealFft(Value x, int64_t length, int64_t axis, Location location) {
  return Apply(kInverseRealFft, {x}, {{kAxisAttr, axis}, {kLengthAttr, length}}, location);
}

Value MakeComplex(Operand real, Operand imaginary, Location location) {
  return Apply(kMakeComplex, {std::move(real), std::move(imaginary)}, {}, location);
}

Value RealPart(Value x, Location location) { return Apply(kRealPart, {x}, {}, location); }
Value ImaginaryPart(Value x, Location location) { return Apply(kImaginaryPart, {x}, {}, location); }
Value ComplexAbs(Value x, Location location) { return Apply(kComplexAbs, {x}, {}, location); }

}  // namespace sluice
