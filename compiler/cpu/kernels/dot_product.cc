#include "compiler/cpu/kernels/dot_product.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace sluice::cpu {

namespace arith = mlir::arith;
using mlir::Value;

Value BitField(KernelBuilder& k, Value lanes, DType dtype, int first, int count) {
  const int width = 8 * SizeOf(dtype);
  const auto number = [&](int64_t n) {
    return k.Constant(Tensor(n).Cast(dtype), KernelBuilder::LanesOf(lanes));
  };
  const Value top = arith::ShLIOp::create(k, lanes, number(width - first - count));
  if (IsSignedInteger(dtype)) return arith::ShRSIOp::create(k, top, number(width - count));
  return arith::ShRUIOp::create(k, top, number(width - count));
}

Value DotProduct::Add(Value sums, Value unsigned_bytes, Value signed_bytes) const {
  switch (k_.target().dot) {
    case DotInstructions::kVnni:
      return Call(is_wide_ ? "x86.avx512.vpdpbusd.512" : "x86.avx512.vpdpbusd.256", kI32,
                  {sums, As(kU8, unsigned_bytes), As(kI8, signed_bytes)});
    case DotInstructions::kPairs:
      return AddByPairs(sums, unsigned_bytes, signed_bytes);
    case DotInstructions::kNeon:
      return AddOnNeon(sums, unsigned_bytes, signed_bytes);
    case DotInstructions::kNone:
      break;
  }
  for (int bit = 0; bit < 32; bit += 8) {
    sums = MultiplyAdd(k_, kI32, BitField(k_, unsigned_bytes, kU32, bit, 8),
                       BitField(k_, signed_bytes, kI32, bit, 8), sums);
  }
  return sums;
}

Value DotProduct::Finish(Value sums) const {
  if (k_.target().dot != DotInstructions::kPairs || !is_short_) return sums;
  return SumPairs(As(kI16, sums), k_.Constant(int16_t{1}, 2 * lanes_));
}

Value DotProduct::AddBFloat16(Value sums, Value a, Value b) const {
  const auto pairs = [&](Value words) -> Value {
    return mlir::LLVM::BitcastOp::create(k_, mlir::VectorType::get(2L * lanes_, k_.getBF16Type()),
                                         words);
  };
  return Call("x86.avx512bf16.dpbf16ps.512", kF32, {sums, pairs(a), pairs(b)});
}

Value DotProduct::Words(Value elements) const {
  const auto size =
      static_cast<int>(mlir::getElementTypeOrSelf(elements).getIntOrFloatBitWidth() / 8);
  const int words = KernelBuilder::LanesOf(elements) * size / int{ir::kBytesPerWord};
  // A constant comes as one element.
  if (words == 0) return As(kI32, k_.Splat(elements, k_.target().vector_bytes / size));
  return k_.Splat(mlir::LLVM::BitcastOp::create(k_, k_.TypeOf(kI32, words), elements), lanes_);
}

Value DotProduct::As(DType dtype, Value bits) const {
  return mlir::LLVM::BitcastOp::create(k_, k_.TypeOf(dtype, k_.target().Lanes(dtype)), bits);
}

Value DotProduct::Call(llvm::StringRef intrinsic, DType result, mlir::ValueRange operands) const {
  return mlir::LLVM::CallIntrinsicOp::create(k_, k_.TypeOf(result, k_.target().Lanes(result)),
                                             k_.getStringAttr("llvm." + intrinsic), operands)
      .getResult(0);
}

Value DotProduct::SumPairs(Value a, Value b) const {
  return Call(is_wide_ ? "x86.avx512.pmaddw.d.512" : "x86.avx2.pmadd.wd", kI32, {a, b});
}

// The instruction for bytes saturates at 16 bits, which only short sums stay within.
Value DotProduct::AddByPairs(Value sums, Value a, Value b) const {
  if (is_short_) {
    const Value pairs = Call(is_wide_ ? "x86.avx512.pmaddubs.w.512" : "x86.avx2.pmadd.ub.sw", kI16,
                             {As(kU8, a), As(kI8, b)});
    return As(kI32, arith::AddIOp::create(k_, As(kI16, sums), pairs));
  }
  for (const int bit : {0, 8}) {
    sums = arith::AddIOp::create(
        k_, sums,
        SumPairs(BitField(k_, As(kU16, a), kU16, bit, 8), BitField(k_, As(kI16, b), kI16, bit, 8)));
  }
  return sums;
}

// Both of its operands are signed. So 128 is taken from each unsigned byte, and made up for.
Value DotProduct::AddOnNeon(Value sums, Value a, Value b) const {
  const auto dot = [&](Value total, Value bytes) {
    return Call("aarch64.neon.sdot", kI32, {total, As(kI8, bytes), As(kI8, b)});
  };
  if (is_short_) return dot(sums, a);
  const Value tops = k_.Constant(uint32_t{0x8080'8080}, lanes_);
  return arith::SubIOp::create(k_, dot(sums, arith::XOrIOp::create(k_, a, tops)),
                               dot(k_.Constant(0, lanes_), tops));
}

}  // namespace sluice::cpu
