#include "compiler/cpu/scatter_sums.h"

#include "compiler/codegen/arithmetic.h"

namespace sluice::cpu {
namespace {

// Following a chain costs more than adding a row that is narrower than this.
constexpr int64_t kNarrowRow = 8;

}  // namespace

mlir::Value WidenScatterSums(ir::ScatterOp op, ir::TensorBuilder& build) {
  const DType dtype = ir::DTypeOf(op);
  const DType wide = codegen::RunningTotalType(op.getCombiner(), dtype);
  const llvm::ArrayRef<int64_t> dims = ir::DimsOf(op);
  const int64_t count = ir::NumElements(op.getIndices());
  if (op.getCombiner() != "add" || wide == dtype || count == 1) return nullptr;
  // A small table, as of a histogram, is cheap to widen whole.
  if (dims[0] <= count && dims[1] < kNarrowRow) {
    const mlir::Value table = build.Cast(op.getInput(), wide);
    const mlir::Value updates = build.Cast(op.getUpdates(), wide);
    return build.Cast(build.Like(op, {table, op.getIndices(), updates}, table.getType()), dtype);
  }
  const auto slots = static_cast<int64_t>(llvm::PowerOf2Ceil(2 * std::min(count, dims[0])));
  const mlir::Value links =
      build.Make<ir::LinkUpdatesOp>({(2 * count) + slots}, op.getIndices(), dims[0]);
  return build.Make<ir::LinkedScatterOp>(dims, op.getInput(), op.getIndices(), op.getUpdates(),
                                         links);
}

}  // namespace sluice::cpu
