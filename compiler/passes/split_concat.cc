#include "compiler/passes/split_concat.h"

namespace sluice::ir {

mlir::Value SplitConcat(ConcatOp op, TensorBuilder& build) {
  constexpr size_t kMaxParts = 32;
  if (op.getParts().size() <= kMaxParts) return nullptr;
  llvm::SmallVector<mlir::Value> groups;
  for (mlir::ValueRange rest = op.getParts(); !rest.empty();
       rest = rest.drop_front(std::min(kMaxParts, rest.size())))
    groups.push_back(build.Concat(rest.take_front(kMaxParts), op.getAxis()));
  return build.Concat(groups, op.getAxis());
}

}  // namespace sluice::ir
