#pragma once

#include "compiler/cpu/kernels/kernel_builder.h"

namespace sluice::cpu {

// Sums of products of unsigned and signed bytes, which never saturate. Operands and sums are whole
// registers of i32, and each lane takes the products of its own four bytes.
class DotProduct {
 public:
  // With `is_short`, no unsigned byte is above 15, and a sum takes at most eight steps.
  explicit DotProduct(KernelBuilder& k, bool is_short = false) : k_(k), is_short_(is_short) {}

  // Sums start as zeros.
  mlir::Value Add(mlir::Value sums, mlir::Value unsigned_bytes, mlir::Value signed_bytes) const;
  mlir::Value Finish(mlir::Value sums) const;
  // For words of two bf16, and sums of f32.
  mlir::Value AddBFloat16(mlir::Value sums, mlir::Value a, mlir::Value b) const;

  // A register of the words in these elements, or of one word in every lane.
  mlir::Value Words(mlir::Value elements) const;

 private:
  mlir::Value As(DType dtype, mlir::Value bits) const;
  mlir::Value Call(llvm::StringRef intrinsic, DType result, mlir::ValueRange operands) const;
  mlir::Value SumPairs(mlir::Value a, mlir::Value b) const;
  mlir::Value AddByPairs(mlir::Value sums, mlir::Value a, mlir::Value b) const;
  mlir::Value AddOnNeon(mlir::Value sums, mlir::Value a, mlir::Value b) const;

  KernelBuilder& k_;
  bool is_short_;
  int lanes_ = k_.target().Lanes(kI32);
  bool is_wide_ = k_.target().vector_bytes == 64;
};

// `count` bits of each lane, from bit `first` up. The type says whether they have a sign.
mlir::Value BitField(KernelBuilder& k, mlir::Value lanes, DType dtype, int first, int count);

}  // namespace sluice::cpu
