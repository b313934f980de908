// The rewrites of `Simplify`. None changes a result for NaN or infinity. Only the sum of a scatter
// is reordered; all else rounds as it is written, to within a unit in the last place.

#pragma once

#include <functional>

#include "compiler/dialect/tensor_builder.h"
#include "mlir/IR/PatternMatch.h"

namespace sluice::ir {

// Evaluates ops on small constants, and removes those on empty tensors.
void AddConstantPatterns(mlir::RewritePatternSet& patterns);
// Merges views, and drops those that change nothing.
void AddViewPatterns(mlir::RewritePatternSet& patterns);
// Moves transposes past what does not mind them, until they meet and cancel.
void AddTransposePatterns(mlir::RewritePatternSet& patterns);
void AddArithmeticPatterns(mlir::RewritePatternSet& patterns);
// Moves padding into convolutions.
void AddContractionPatterns(mlir::RewritePatternSet& patterns);

using Rewrite = std::function<mlir::Value(mlir::Operation*, TensorBuilder&)>;
void AddRewrite(mlir::RewritePatternSet& patterns, llvm::StringRef op_name, unsigned benefit,
                Rewrite rewrite);

// A rewrite is a function that returns the replacement of an op's result, or null, having made no
// op, if it does not apply. `Op` may be `mlir::Operation*`, for all ops with one result. Of
// those that apply, the one with the highest `benefit` is tried first.
template <typename Op>
void AddRewrite(mlir::RewritePatternSet& patterns,
                const std::function<mlir::Value(Op, TensorBuilder&)>& rewrite,
                unsigned benefit = 1) {
  llvm::StringRef name;
  if constexpr (!std::is_pointer_v<Op>) name = Op::getOperationName();
  AddRewrite(patterns, name, benefit,
             [=](mlir::Operation* op, TensorBuilder& build) { return rewrite(Op(op), build); });
}

template <typename Op>
void AddRewrite(mlir::RewritePatternSet& patterns, mlir::Value (*rewrite)(Op, TensorBuilder&),
                unsigned benefit = 1) {
  AddRewrite(patterns, std::function(rewrite), benefit);
}

// Rewrites by what `add` adds until nothing matches, with common and dead ops removed.
void ApplyRewrites(mlir::Operation* function,
                   llvm::function_ref<void(mlir::RewritePatternSet&)> add);

}  // namespace sluice::ir
