// Finds attention among the primitives.

#pragma once

#include <optional>

#include "compiler/dialect/tensor_builder.h"

namespace sluice::ir {

// Marks the matmul that an `attention`'s scores follow from.
inline constexpr const char* kScoresAttribute = "sluice.scores";

// A softmax of anything that follows element by element from a matmul, times values.
struct AttentionParts {
  // Nothing if something else uses the scores or the weights, or if no kernel would suit the sizes.
  static std::optional<AttentionParts> Match(MatMulOp weighing);

  // What replaces `weighing`. `values` are its right operand, perhaps rounded.
  mlir::Value Fuse(mlir::Value values, bool tf32, TensorBuilder& build);

  MatMulOp product;
  mlir::Value scores;
  mlir::Value mask;  // Null if there is none.
  MatMulOp weighing;
  bool drops_nans = false;
};

// Has an attention write its heads side by side, in place of the transpose that would put them so.
mlir::Value JoinHeads(TransposeOp op, TensorBuilder& build);

}  // namespace sluice::ir
