// Element-wise maths. Operands have one element type, and broadcast as in NumPy:
//
//   Value y = Tanh(x * weights + 1);
//
// Floats follow IEEE, and integers wrap.

#pragma once

#include "frontend/value.h"

namespace sluice {

// A float becomes an integer by truncation, saturating at the ends; NaN gives zero.
Value Cast(Value x, DType dtype, Location location = Location::current());

// Of any number.
Value Neg(Value x, Location location = Location::current());
Value Abs(Value x, Location location = Location::current());
Value Sign(Value x, Location location = Location::current());
Value Square(Value x, Location location = Location::current());

// Of floats. `Round` takes halves to the even neighbour.
Value Floor(Value x, Location location = Location::current());
Value Ceil(Value x, Location location = Location::current());
Value Round(Value x, Location location = Location::current());
Value Reciprocal(Value x, Location location = Location::current());
Value Sqrt(Value x, Location location = Location::current());
Value Rsqrt(Value x, Location location = Location::current());
Value Exp(Value x, Location location = Location::current());
Value Expm1(Value x, Location location = Location::current());
Value Log(Value x, Location location = Location::current());
Value Log1p(Value x, Location location = Location::current());
Value Sin(Value x, Location location = Location::current());
Value Cos(Value x, Location location = Location::current());
Value Tan(Value x, Location location = Location::current());
Value Asin(Value x, Location location = Location::current());
Value Acos(Value x, Location location = Location::current());
Value Atan(Value x, Location location = Location::current());
Value Sinh(Value x, Location location = Location::current());
Value Cosh(Value x, Location location = Location::current());
Value Tanh(Value x, Location location = Location::current());
Value Asinh(Value x, Location location = Location::current());
Value Acosh(Value x, Location location = Location::current());
Value Atanh(Value x, Location location = Location::current());
Value Sigmoid(Value x, Location location = Location::current());
Value Erf(Value x, Location location = Location::current());
Value Erfc(Value x, Location location = Location::current());
Value IsNan(Value x, Location location = Location::current());
Value IsInf(Value x, Location location = Location::current());
Value IsFinite(Value x, Location location = Location::current());

Value Add(Operand a, Operand b, Location location = Location::current());
Value Sub(Operand a, Operand b, Location location = Location::current());
Value Mul(Operand a, Operand b, Location location = Location::current());
Value Pow(Operand a, Operand b, Location location = Location::current());
Value Atan2(Operand a, Operand b, Location location = Location::current());
// NaN if either is.
Value Maximum(Operand a, Operand b, Location location = Location::current());
Value Minimum(Operand a, Operand b, Location location = Location::current());

// `Div` and `Rem` truncate, as C++ does; the other two round down, as Python does. An integer
// division by zero fails the run.
Value Div(Operand a, Operand b, Location location = Location::current());
Value Rem(Operand a, Operand b, Location location = Location::current());
Value FloorDiv(Operand a, Operand b, Location location = Location::current());
Value FloorMod(Operand a, Operand b, Location location = Location::current());

Value Equal(Operand a, Operand b, Location location = Location::current());
Value NotEqual(Operand a, Operand b, Location location = Location::current());
Value Less(Operand a, Operand b, Location location = Location::current());
Value LessEqual(Operand a, Operand b, Location location = Location::current());
Value Greater(Operand a, Operand b, Location location = Location::current());
Value GreaterEqual(Operand a, Operand b, Location location = Location::current());

// Logical on bools, bitwise on integers.
Value Not(Value x, Location location = Location::current());
Value And(Operand a, Operand b, Location location = Location::current());
Value Or(Operand a, Operand b, Location location = Location::current());
Value Xor(Operand a, Operand b, Location location = Location::current());

Value Where(Operand condition, Operand if_true, Operand if_false,
            Location location = Location::current());
Value Clip(Operand x, Operand low, Operand high, Location location = Location::current());

// There is no `==`, which would read as a comparison of handles: use `Equal`.
inline Value operator+(const Operand& a, const Operand& b) { return Add(a, b, a.location()); }
inline Value operator-(const Operand& a, const Operand& b) { return Sub(a, b, a.location()); }
inline Value operator*(const Operand& a, const Operand& b) { return Mul(a, b, a.location()); }
inline Value operator/(const Operand& a, const Operand& b) { return Div(a, b, a.location()); }
inline Value operator%(const Operand& a, const Operand& b) { return Rem(a, b, a.location()); }
inline Value operator<(const Operand& a, const Operand& b) { return Less(a, b, a.location()); }
inline Value operator<=(const Operand& a, const Operand& b) {
  return LessEqual(a, b, a.location());
}
inline Value operator>(const Operand& a, const Operand& b) { return Greater(a, b, a.location()); }
inline Value operator>=(const Operand& a, const Operand& b) {
  return GreaterEqual(a, b, a.location());
}
inline Value operator&(const Operand& a, const Operand& b) { return And(a, b, a.location()); }
inline Value operator|(const Operand& a, const Operand& b) { return Or(a, b, a.location()); }
inline Value operator^(const Operand& a, const Operand& b) { return Xor(a, b, a.location()); }
inline Value operator-(const Operand& x) { return Neg(x.value(), x.location()); }
inline Value operator!(const Operand& x) { return Equal(x, false, x.location()); }

inline Value& operator+=(Value& a, const Operand& b) { return a = Add(a, b, b.location()); }
inline Value& operator-=(Value& a, const Operand& b) { return a = Sub(a, b, b.location()); }
inline Value& operator*=(Value& a, const Operand& b) { return a = Mul(a, b, b.location()); }
inline Value& operator/=(Value& a, const Operand& b) { return a = Div(a, b, b.location()); }

}  // namespace sluice
