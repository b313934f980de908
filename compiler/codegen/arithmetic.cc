#include "compiler/codegen/arithmetic.h"

#include "compiler/codegen/transcendental.h"
#include "core/elements.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "ops/primitives/threefry.h"

namespace sluice::codegen {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using FloatTest = arith::CmpFPredicate;
using IntegerTest = arith::CmpIPredicate;
using mlir::Value;

int LanesOf(Value value) { return KernelBuilder::LanesOf(value); }

template <typename Op, typename... Predicate>
Value Binary(KernelBuilder& k, Value a, Value b, Predicate... predicate) {
  return Op::create(k, predicate..., k.Splat(a, LanesOf(b)), k.Splat(b, LanesOf(a)));
}

Value Number(KernelBuilder& k, const Tensor& number, DType dtype, Value like) {
  return k.Constant(number.Cast(dtype), LanesOf(like));
}

// A float in a type that has instructions.
Value AsFloat(KernelBuilder& k, Value x) {
  return mlir::getElementTypeOrSelf(x).isInteger() ? Convert(k, x, kBF16, kF32) : x;
}

Value IsNan(KernelBuilder& k, Value x) {
  x = AsFloat(k, x);
  return arith::CmpFOp::create(k, FloatTest::UNO, x, x);
}

Value Compare(KernelBuilder& k, DType dtype, Value a, Value b, FloatTest on_floats,
              IntegerTest on_signed, IntegerTest on_unsigned) {
  if (IsFloat(dtype)) return Binary<arith::CmpFOp>(k, AsFloat(k, a), AsFloat(k, b), on_floats);
  return Binary<arith::CmpIOp>(k, a, b, IsSignedInteger(dtype) ? on_signed : on_unsigned);
}

Value Negate(KernelBuilder& k, DType dtype, Value x) {
  if (IsFloat(dtype)) return arith::NegFOp::create(k, x);
  return arith::SubIOp::create(k, Number(k, 0, dtype, x), x);
}

// The hardware traps on a zero divisor, and on the lowest integer over -1.
Value DivideIntegers(KernelBuilder& k, DType dtype, Value a, Value b) {
  const Value one = Number(k, 1, dtype, b);
  const Value zero = Number(k, 0, dtype, b);
  const Value by_zero = IsEqual(k, dtype, b, zero);
  const Value divisor = Select(k, by_zero, one, b);
  if (!IsSignedInteger(dtype))
    return Select(k, by_zero, zero, Binary<arith::DivUIOp>(k, a, divisor));
  const Value negates = IsEqual(k, dtype, b, Number(k, -1, dtype, b));
  const Value quotient = Binary<arith::DivSIOp>(k, a, Select(k, negates, one, divisor));
  return Select(k, by_zero, zero, Select(k, negates, Negate(k, dtype, a), quotient));
}

Value IntegerRemainder(KernelBuilder& k, DType dtype, Value a, Value b) {
  const Value zero = Number(k, 0, dtype, b);
  const Value rest =
      Binary<arith::SubIOp>(k, a, Binary<arith::MulIOp>(k, DivideIntegers(k, dtype, a, b), b));
  return Select(k, IsEqual(k, dtype, b, zero), zero, rest);
}

// By squaring, over every bit of the exponent.
Value IntegerPower(KernelBuilder& k, DType dtype, Value base, Value exponent) {
  const Value one = Number(k, 1, dtype, base);
  const Value zero = Number(k, 0, dtype, base);
  const auto step = [&](const Index&, const KernelBuilder::Values& state) -> KernelBuilder::Values {
    const auto [product, square, bits] = std::tie(state[0], state[1], state[2]);
    const Value is_even = IsEqual(k, dtype, And(k, bits, one), zero);
    return {Select(k, is_even, product, Binary<arith::MulIOp>(k, product, square)),
            Binary<arith::MulIOp>(k, square, square), Binary<arith::ShRUIOp>(k, bits, one)};
  };
  const Value power = k.For(int64_t{8} * SizeOf(dtype), {one, base, exponent}, step)[0];
  if (!IsSignedInteger(dtype)) return power;
  const Value is_unit = IsEqual(k, dtype, math::AbsIOp::create(k, base), one);
  return Select(k, IsLess(k, dtype, exponent, zero), Select(k, is_unit, power, zero), power);
}

Value FloatToInteger(KernelBuilder& k, Value x, DType from, DType to) {
  const mlir::Type type = k.TypeOf(to, LanesOf(x));
  if (SizeOf(to) < 4) {  // Its limits are exact as floats, and one instruction applies each.
    const Value low = Number(k, LowestValue(to), from, x);
    const Value high = Number(k, HighestValue(to), from, x);
    // The lower limit replaces a NaN, which suits only an unsigned type.
    if (IsSignedInteger(to)) x = Select(k, IsNan(k, x), Number(k, 0, from, x), x);
    x = Select(k, IsLess(k, from, low, x), x, low);
    x = Select(k, IsLess(k, from, x, high), x, high);
    return arith::TruncIOp::create(k, type,
                                   arith::FPToSIOp::create(k, k.TypeOf(kI32, LanesOf(x)), x));
  }
  // A conversion out of range is poison, but only in lanes that are then replaced.
  Value result = IsSignedInteger(to) ? Value(arith::FPToSIOp::create(k, type, x))
                                     : arith::FPToUIOp::create(k, type, x);
  for (const auto& [limit, test] :
       {std::pair(LowestValue(to), FloatTest::OLE), std::pair(HighestValue(to), FloatTest::OGE)}) {
    result = Select(k, arith::CmpFOp::create(k, test, x, Number(k, limit, from, x)),
                    Number(k, limit, to, x), result);
  }
  return Select(k, IsNan(k, x), Number(k, 0, to, x), result);
}

Value EmitThreefry(KernelBuilder& k, Value key, Value counter) {
  struct InRegisters {
    Value Number(uint32_t number) const { return k.Constant(number, lanes); }
    Value Add(Value a, Value b) const { return arith::AddIOp::create(k, a, b); }
    Value Xor(Value a, Value b) const { return arith::XOrIOp::create(k, a, b); }
    Value Rotate(Value word, int bits) const {
      return mlir::LLVM::FshlOp::create(k, word, word, Number(bits));
    }

    KernelBuilder& k;
    int lanes;
  };
  const Value half = Number(k, 32, kU64, key);
  const auto halves = [&](Value bits) {
    return std::array{Convert(k, bits, kU64, kU32),
                      Convert(k, arith::ShRUIOp::create(k, bits, half), kU64, kU32)};
  };
  const auto [low, high] =
      ThreefryRounds(halves(key), halves(counter), InRegisters{k, LanesOf(key)});
  return arith::OrIOp::create(k, arith::ShLIOp::create(k, Convert(k, high, kU32, kU64), half),
                              Convert(k, low, kU32, kU64));
}

// The operands have equal lanes, and are not halves.
Value EmitArithmetic(KernelBuilder& k, mlir::Operation* op, DType dtype,
                     const KernelBuilder::Values& operands) {
  const bool is_float = IsFloat(dtype);
  const Value a = operands.front();
  const Value b = operands.back();
  return llvm::TypeSwitch<mlir::Operation*, Value>(op)
      .Case([&](ir::AddOp) { return Combined(k, Combine::kAdd, dtype, a, b); })
      .Case([&](ir::MulOp) { return Combined(k, Combine::kMul, dtype, a, b); })
      .Case([&](ir::MaxOp) { return Combined(k, Combine::kMax, dtype, a, b); })
      .Case([&](ir::MinOp) { return Combined(k, Combine::kMin, dtype, a, b); })
      .Case([&](ir::SubOp) {
        return is_float ? Binary<arith::SubFOp>(k, a, b) : Binary<arith::SubIOp>(k, a, b);
      })
      .Case([&](ir::DivOp) {
        return is_float ? Binary<arith::DivFOp>(k, a, b) : DivideIntegers(k, dtype, a, b);
      })
      .Case([&](ir::RemOp) {
        return is_float ? k.CallMath("fmod", dtype, operands) : IntegerRemainder(k, dtype, a, b);
      })
      .Case([&](ir::NegOp) { return Negate(k, dtype, a); })
      .Case([&](ir::AbsOp) -> Value {
        if (is_float) return math::AbsFOp::create(k, a);
        return IsSignedInteger(dtype) ? math::AbsIOp::create(k, a) : a;
      })
      .Case([&](ir::FloorOp) { return math::FloorOp::create(k, a); })
      .Case([&](ir::CeilOp) { return math::CeilOp::create(k, a); })
      .Case([&](ir::RoundOp) { return math::RoundEvenOp::create(k, a); })
      .Case([&](ir::SqrtOp) { return math::SqrtOp::create(k, a); })
      .Case([&](ir::AndOp) { return And(k, a, b); })
      .Case([&](ir::OrOp) { return Or(k, a, b); })
      .Case([&](ir::XorOp) { return Binary<arith::XOrIOp>(k, a, b); })
      .Case([&](ir::ThreefryOp) { return EmitThreefry(k, a, b); })
      .Case([&](ir::EqualOp) { return IsEqual(k, dtype, a, b); })
      .Case([&](ir::NotEqualOp) {
        return Compare(k, dtype, a, b, FloatTest::UNE, IntegerTest::ne, IntegerTest::ne);
      })
      .Case([&](ir::LessOp) { return IsLess(k, dtype, a, b); })
      .Case([&](ir::LessEqualOp) {
        return Compare(k, dtype, a, b, FloatTest::OLE, IntegerTest::sle, IntegerTest::ule);
      })
      .Case([&](ir::PowOp) {
        return is_float ? EmitTranscendental(k, "pow", dtype, operands)
                        : IntegerPower(k, dtype, a, b);
      })
      .Case<ir::ExpOp, ir::MathOp>(
          [&](auto) { return EmitTranscendental(k, ir::PrimitiveOf(op)->name, dtype, operands); })
      .Default([&](mlir::Operation*) -> Value { ir::FailOnOp(op, "code"); });
}

}  // namespace

Value EmitElementwise(KernelBuilder& k, mlir::Operation* op, KernelBuilder::Values operands) {
  const DType dtype = ir::DTypeOf(op->getOperand(0));
  const DType result = ir::DTypeOf(op->getResult(0));
  if (mlir::isa<ir::SelectOp>(op)) return Select(k, operands[0], operands[1], operands[2]);
  if (mlir::isa<ir::CastOp>(op)) return Convert(k, operands[0], dtype, result);
  if (mlir::isa<ir::BitcastOp>(op))
    return k.createOrFold<arith::BitcastOp>(k.TypeOf(result, LanesOf(operands[0])), operands[0]);
  const int lanes = std::max(LanesOf(operands.front()), LanesOf(operands.back()));
  for (Value& operand : operands)
    operand = k.Splat(Convert(k, operand, dtype, AccumulatorType(dtype)), lanes);
  return Convert(k, EmitArithmetic(k, op, AccumulatorType(dtype), operands),
                 AccumulatorType(result), result);
}

Value Convert(KernelBuilder& k, Value x, DType from, DType to) {
  if (from == to) return x;
  if ((IsHalf(from) || IsHalf(to)) && from != kF32 && to != kF32)
    return Convert(k, Convert(k, x, from, kF32), kF32, to);
  if (to == kBF16) return k.RoundToBFloat16(x);
  if (from == kBF16) {
    const Value bits = Convert(k, x, kU16, kU32);
    return arith::BitcastOp::create(k, k.TypeOf(kF32, LanesOf(x)),
                                    arith::ShLIOp::create(k, bits, Number(k, 16, kU32, x)));
  }
  if (to == kBool) {
    return Compare(k, from, x, Number(k, 0, from, x), FloatTest::UNE, IntegerTest::ne,
                   IntegerTest::ne);
  }
  const mlir::Type type = k.TypeOf(to, LanesOf(x));
  const bool narrows = SizeOf(to) < SizeOf(from);
  if (IsFloat(from)) {
    if (!IsFloat(to)) return FloatToInteger(k, x, from, to);
    return narrows ? Value(arith::TruncFOp::create(k, type, x)) : arith::ExtFOp::create(k, type, x);
  }
  const bool is_signed = IsSignedInteger(from);
  if (IsFloat(to))
    return is_signed ? Value(arith::SIToFPOp::create(k, type, x))
                     : arith::UIToFPOp::create(k, type, x);
  if (type == x.getType()) return x;
  if (narrows) return arith::TruncIOp::create(k, type, x);
  return is_signed ? Value(arith::ExtSIOp::create(k, type, x)) : arith::ExtUIOp::create(k, type, x);
}

Value Select(KernelBuilder& k, Value condition, Value if_true, Value if_false) {
  const int lanes = std::max({LanesOf(condition), LanesOf(if_true), LanesOf(if_false)});
  return arith::SelectOp::create(k, k.Splat(condition, lanes), k.Splat(if_true, lanes),
                                 k.Splat(if_false, lanes));
}

Value Combined(KernelBuilder& k, Combine combiner, DType dtype, Value a, Value b) {
  const bool is_float = IsFloat(dtype);
  if (combiner == Combine::kReplace) return b;
  if (dtype == kBool)
    return combiner == Combine::kAdd || combiner == Combine::kMax ? Or(k, a, b) : And(k, a, b);
  if (dtype == kBF16)
    return k.RoundToBFloat16(Combined(k, combiner, kF32, AsFloat(k, a), AsFloat(k, b)));
  if (combiner == Combine::kAdd)
    return is_float ? Binary<arith::AddFOp>(k, a, b) : Binary<arith::AddIOp>(k, a, b);
  if (combiner == Combine::kMul)
    return is_float ? Binary<arith::MulFOp>(k, a, b) : Binary<arith::MulIOp>(k, a, b);
  // This order keeps a NaN in `a` by itself, so with a constant `b`, as in relu, it is one
  // instruction.
  const Value chosen =
      Select(k, combiner == Combine::kMax ? IsLess(k, dtype, a, b) : IsLess(k, dtype, b, a), b, a);
  return is_float ? Select(k, IsNan(k, b), b, chosen) : chosen;
}

Value And(KernelBuilder& k, Value a, Value b) { return Binary<arith::AndIOp>(k, a, b); }
Value Or(KernelBuilder& k, Value a, Value b) { return Binary<arith::OrIOp>(k, a, b); }

Value InAnyLane(KernelBuilder& k, Value conditions) {
  if (LanesOf(conditions) == 1) return conditions;
  return mlir::vector::ReductionOp::create(k, mlir::vector::CombiningKind::OR, conditions);
}

Value MultiplyAdd(KernelBuilder& k, DType dtype, Value a, Value b, Value c) {
  if (!IsFloat(dtype)) return Binary<arith::AddIOp>(k, Binary<arith::MulIOp>(k, a, b), c);
  const int lanes = std::max({LanesOf(a), LanesOf(b), LanesOf(c)});
  return mlir::LLVM::FMulAddOp::create(k, k.Splat(a, lanes), k.Splat(b, lanes), k.Splat(c, lanes));
}

Value IsEqual(KernelBuilder& k, DType dtype, Value a, Value b) {
  return Compare(k, dtype, a, b, FloatTest::OEQ, IntegerTest::eq, IntegerTest::eq);
}

Value IsLess(KernelBuilder& k, DType dtype, Value a, Value b) {
  return Compare(k, dtype, a, b, FloatTest::OLT, IntegerTest::slt, IntegerTest::ult);
}

Value NanWinsOr(KernelBuilder& k, DType dtype, Value a, Value b, Value otherwise) {
  if (!IsFloat(dtype)) return otherwise;
  b = AsFloat(k, b);
  const Value b_is_number = arith::CmpFOp::create(k, FloatTest::ORD, b, b);
  return Or(k, And(k, IsNan(k, a), b_is_number), otherwise);
}

Value SortsBefore(KernelBuilder& k, DType dtype, bool descending, Value first, Value a,
                  Value second, Value b) {
  const auto less = [&](Value x, Value y) {
    return NanWinsOr(k, dtype, y, x, IsLess(k, dtype, x, y));
  };
  if (descending) std::swap(first, second);
  const Value by_position =
      Select(k, less(second, first), k.Constant(false), IsLess(k, kI64, a, b));
  return Select(k, less(first, second), k.Constant(true), by_position);
}

}  // namespace sluice::codegen
