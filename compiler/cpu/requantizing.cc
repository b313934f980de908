#include "compiler/cpu/requantizing.h"

#include <cmath>

#include "compiler/dialect/bridge.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"
#include "compiler/passes/quantized_operand.h"
#include "compiler/passes/winograd.h"
#include "core/elements.h"

namespace sluice::cpu {
namespace {

using ir::DTypeOf;
using ir::SizesOf;
using ir::TensorBuilder;
using mlir::Value;

// A sum with this has no fraction bits left, and its low bits are those of the other term, rounded.
constexpr int32_t kRounder = 3 << 22;
constexpr float kLargestZeroPoint = 255;

std::optional<float> NumberIn(Value tensor) {
  const std::optional<Tensor> splat = ir::SplatValue(tensor);
  return splat && splat->dtype() == kF32 ? std::optional(splat->item<float>()) : std::nullopt;
}

bool IsRepeated(Value tensor) {
  return ir::SplatValue(tensor) || tensor.getDefiningOp<ir::BroadcastOp>();
}

// Whether it is products of bytes, less the terms for their zero points, as floats.
bool IsByteSums(Value tensor) {
  auto cast = tensor.getDefiningOp<ir::CastOp>();
  if (!cast || DTypeOf(cast.getInput()) != kI32) return false;
  tensor = cast.getInput();
  while (auto difference = tensor.getDefiningOp<ir::SubOp>()) tensor = difference.getLhs();
  return mlir::isa_and_present<ir::PackedMatMulOp>(tensor.getDefiningOp());
}

// Whether it is those times their scales, perhaps with a bias and bounds, and has no other use.
bool IsScaledSums(Value tensor) {
  mlir::Operation* op = tensor.getDefiningOp();
  if (op == nullptr || !tensor.hasOneUse()) return false;
  if (mlir::isa<ir::ReshapeOp>(op)) return IsScaledSums(op->getOperand(0));
  if (!mlir::isa<ir::AddOp, ir::MaxOp, ir::MinOp, ir::MulOp>(op) || !IsRepeated(op->getOperand(1)))
    return false;
  const Value inner = op->getOperand(0);
  if (!mlir::isa<ir::MulOp>(op)) return IsScaledSums(inner);
  return IsByteSums(inner) || (inner.getDefiningOp<ir::MulOp>() && IsScaledSums(inner));
}

Value Divided(Value scaled_sums, float divisor, TensorBuilder& build) {
  mlir::Operation* op = scaled_sums.getDefiningOp();
  Value inner = op->getOperand(0);
  if (mlir::isa<ir::ReshapeOp>(op))
    return build.Reshape(Divided(inner, divisor, build), SizesOf(scaled_sums));
  Value other = op->getOperand(1);
  if (mlir::isa<ir::MulOp>(op)) {
    for (; auto product = inner.getDefiningOp<ir::MulOp>(); inner = product.getLhs())
      other = build.Binary<ir::MulOp>(other, product.getRhs());
  } else {
    inner = Divided(inner, divisor, build);
  }
  other = build.Binary<ir::DivOp>(other, build.Splat(divisor, kF32, SizesOf(other)));
  return build.Like(op, {inner, other}, scaled_sums.getType());
}

// The scales of both operands and of the result become one factor, as in `QLinearConv`.
Value JoinScales(ir::RoundOp op, TensorBuilder& build) {
  auto quotient = op.getInput().getDefiningOp<ir::DivOp>();
  const std::optional<float> scale = quotient ? NumberIn(quotient.getRhs()) : std::nullopt;
  if (!scale || !std::isnormal(*scale) || *scale < 0 || !quotient->hasOneUse() ||
      !IsScaledSums(quotient.getLhs()))
    return nullptr;
  return build.Make<ir::RoundOp>(SizesOf(op), Divided(quotient.getLhs(), *scale, build));
}

// One addition rounds, adds the zero point and converts. The codes are exactly the same.
Value RoundByAdding(ir::CastOp op, TensorBuilder& build) {
  Value rounded = op.getInput();
  if (!ir::HoldsBytes(op) || DTypeOf(rounded) != kF32) return nullptr;
  std::optional<float> zero_point = 0;
  if (auto sum = rounded.getDefiningOp<ir::AddOp>()) {
    rounded = sum.getLhs();
    zero_point = NumberIn(sum.getRhs());
  }
  auto round = rounded.getDefiningOp<ir::RoundOp>();
  if (!round || !zero_point || std::abs(*zero_point) > kLargestZeroPoint ||
      *zero_point != std::floor(*zero_point))
    return nullptr;

  const DType byte = DTypeOf(op);
  const auto zero = static_cast<int32_t>(*zero_point);
  const auto number = [&](int32_t n, DType dtype = kF32) {
    return build.Splat(n, dtype, SizesOf(op));
  };
  const Value low = number(LowestValue(byte).Cast(kI32).item<int32_t>() - zero);
  const Value high = number(HighestValue(byte).Cast(kI32).item<int32_t>() - zero);
  Value x = round.getInput();
  // The code of a NaN is zero, which the lower bound gives only for an unsigned type.
  if (byte == kI8) x = build.Select(build.Compare<ir::EqualOp>(x, x), x, number(-zero));
  x = build.Select(build.Compare<ir::LessOp>(low, x), x, low);
  x = build.Select(build.Compare<ir::LessOp>(x, high), x, high);
  // An odd term would send ties the other way.
  const int32_t odd = zero & 1;
  x = build.Binary<ir::AddOp>(x, number(kRounder + zero - odd));
  const Value bits = build.MakeOfType<ir::BitcastOp>(kI32, SizesOf(op), x);
  return build.Cast(build.Binary<ir::AddOp>(bits, number(odd, kI32)), byte);
}

// Each reader of an activation widens the bytes for itself, as floats take four times the memory.
void DequantizeWhileReading(mlir::func::FuncOp function) {
  function.walk([](ir::CastOp cast) {
    if (!ir::HoldsBytes(cast.getInput()) || DTypeOf(cast) != kF32 ||
        !cast.getInput().getDefiningOp<ir::CastOp>() || ir::IsReadOnly(cast.getInput()))
      return;
    const auto mark = [](mlir::Operation* op) {
      op->setAttr(ir::kRecomputedAttribute, mlir::UnitAttr::get(op->getContext()));
    };
    mlir::Operation* op = cast;
    mark(op);
    for (const llvm::StringRef name :
         {ir::SubOp::getOperationName(), ir::MulOp::getOperationName()}) {
      mlir::Operation* user = op->hasOneUse() ? *op->user_begin() : nullptr;
      if (user && user->getName().getStringRef() == name && NumberIn(user->getOperand(1)))
        mark(op = user);
    }
  });
}

}  // namespace

void ShortenRequantizing(mlir::func::FuncOp function) {
  if (!ir::AnyOp(function, llvm::IsaPred<ir::RoundOp>)) return;
  // In turn, as the second removes the op that the first looks for.
  ir::ApplyRewrites(
      function, [](mlir::RewritePatternSet& patterns) { ir::AddRewrite(patterns, JoinScales); });
  ir::ApplyRewrites(
      function, [](mlir::RewritePatternSet& patterns) { ir::AddRewrite(patterns, RoundByAdding); });
  ir::Simplify(function);
  DequantizeWhileReading(function);
}

}  // namespace sluice::cpu
