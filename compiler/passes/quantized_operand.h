// Recognises a contraction's operand as (bytes - zero point) * scale, however a format spells that.

#pragma once

#include <optional>

#include "compiler/dialect/tensor_builder.h"

namespace sluice::ir {

inline bool HoldsBytes(mlir::Value tensor) {
  return DTypeOf(tensor) == kU8 || DTypeOf(tensor) == kI8;
}

// A tensor, and what turns it into the shape of the operand: views, and padding with zeros.
struct Viewed {
  // `tensor` is an operand of the element-wise op that `outer` views.
  static Viewed Beneath(mlir::Value tensor, const Viewed& outer, bool with_padding = false);

  // The views of another tensor of the source's shape. `fill` is the scalar to pad with.
  mlir::Value Of(mlir::Value tensor, TensorBuilder& build, mlir::Value fill = nullptr) const;
  bool IsScalar() const;

  mlir::Value source;
  llvm::SmallVector<mlir::Operation*> views;  // The outermost first.
};

struct QuantizedOperand {
  // Nothing unless it is f32 or i32, and has that form. Makes no op.
  static std::optional<QuantizedOperand> Match(mlir::Value operand);

  Viewed codes;                      // Bytes, or a small constant of i32 that fits i8.
  Viewed centred;                    // The codes less their zero point, in the operand's type.
  std::optional<Viewed> zero_point;  // In that type too. Each is a value that a code may have.
  std::optional<Viewed> scale;
};

}  // namespace sluice::ir
