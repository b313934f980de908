#include "compiler/cpu/scatter_sums.h"

#include "compiler/codegen/arithmetic.h"

namespace sluice::cpu {
namespace {

// Following a chain costs more than adding a row that is narrower than this.
constexpr int64_t kNarrowRow = 8;
// A program serves the open counts up to the first, and each further one a range of this ratio.
constexpr int64_t kUsualCount = 4096;
constexpr int64_t kRangeOfCounts = 16;

int64_t MostDistinct(Size count, Size rows) {
  const int64_t limit = rows.is_constant() ? rows.example() : kMaxElements;
  int64_t most = count.is_constant() ? count.example() : kUsualCount;
  while (most < limit && count > most) most *= kRangeOfCounts;
  return std::min(most, limit);
}

}  // namespace

mlir::Value WidenScatterSums(ir::ScatterOp op, ir::TensorBuilder& build) {
  const DType dtype = ir::DTypeOf(op);
  const DType wide = codegen::RunningTotalType(op.getCombiner(), dtype);
  const Sizes dims = ir::SizesOf(op);
  const Size count = ir::TotalSize(op.getIndices());
  if (op.getCombiner() != Combine::kAdd || wide == dtype || Same(count, 1)) return nullptr;
  // A small table, as of a histogram, is cheap to widen whole.
  if (Estimate(dims[0]) <= Estimate(count) && Estimate(dims[1]) < kNarrowRow) {
    const mlir::Value table = build.Cast(op.getInput(), wide);
    const mlir::Value updates = build.Cast(op.getUpdates(), wide);
    return build.Cast(build.Like(op, {table, op.getIndices(), updates}, table.getType()), dtype);
  }
  const auto slots = static_cast<int64_t>(llvm::PowerOf2Ceil(2 * MostDistinct(count, dims[0])));
  const mlir::Value links =
      build.Make<ir::LinkUpdatesOp>({(2 * count) + slots}, op.getIndices(), dims[0].example());
  ir::SetOpenAttribute(links.getDefiningOp(), {dims[0]});
  return build.Make<ir::LinkedScatterOp>(dims, op.getInput(), op.getIndices(), op.getUpdates(),
                                         links);
}

}  // namespace sluice::cpu
