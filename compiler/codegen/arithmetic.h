// The element-wise primitives on values in registers. Scalars and vectors may be mixed.

#pragma once

#include "compiler/codegen/kernel_builder.h"

namespace sluice::codegen {

mlir::Value EmitElementwise(KernelBuilder& k, mlir::Operation* op, KernelBuilder::Values operands);

mlir::Value Convert(KernelBuilder& k, mlir::Value x, DType from, DType to);
mlir::Value Select(KernelBuilder& k, mlir::Value condition, mlir::Value if_true,
                   mlir::Value if_false);
mlir::Value Combined(KernelBuilder& k, Combine combiner, DType dtype, mlir::Value a, mlir::Value b);
mlir::Value And(KernelBuilder& k, mlir::Value a, mlir::Value b);
mlir::Value Or(KernelBuilder& k, mlir::Value a, mlir::Value b);
mlir::Value InAnyLane(KernelBuilder& k, mlir::Value conditions);
// a * b + c
mlir::Value MultiplyAdd(KernelBuilder& k, DType dtype, mlir::Value a, mlir::Value b, mlir::Value c);
// The coefficients are of x's type, and the lowest power comes first.
template <typename Float>
mlir::Value Polynomial(KernelBuilder& k, std::span<const Float> coefficients, mlir::Value x) {
  mlir::Value sum = k.Constant(coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;)
    sum = MultiplyAdd(k, DTypeOf<Float>(), sum, x, k.Constant(coefficients[i]));
  return sum;
}
mlir::Value IsEqual(KernelBuilder& k, DType dtype, mlir::Value a, mlir::Value b);
// a < b, which is false for NaN.
mlir::Value IsLess(KernelBuilder& k, DType dtype, mlir::Value a, mlir::Value b);
// Whether `a` is NaN and `b` is not, or else `otherwise`.
mlir::Value NanWinsOr(KernelBuilder& k, DType dtype, mlir::Value a, mlir::Value b,
                      mlir::Value otherwise);

// Whether `first`, at the i64 position `a` of a row, is sorted before `second`, at `b`.
mlir::Value SortsBefore(KernelBuilder& k, DType dtype, bool descending, mlir::Value first,
                        mlir::Value a, mlir::Value second, mlir::Value b);

// The type that sums of `dtype` are kept in.
inline DType AccumulatorType(DType dtype) { return IsHalf(dtype) ? kF32 : dtype; }
// The same for a total that must take its terms one by one, and so cannot be summed in blocks.
inline DType RunningTotalType(Combine combiner, DType dtype) {
  return combiner == Combine::kAdd && IsFloat(dtype) ? kF64 : AccumulatorType(dtype);
}

}  // namespace sluice::codegen
