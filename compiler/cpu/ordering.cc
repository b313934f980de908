#include "compiler/cpu/ordering.h"

namespace sluice::cpu {
namespace {

using ir::SizeAt;
using ir::SizesOf;

constexpr int64_t kLongRow = 48;
// A heap pays for at most this share of a row.
constexpr int64_t kFewOf = 32;

// The sort of which the slice is the only use, and takes the first columns.
ir::ArgSortOp SortBehind(ir::SliceOp op) {
  auto sort = op.getInput().getDefiningOp<ir::ArgSortOp>();
  const bool is_start = sort && sort->hasOneUse() && Same(ir::StartsOf(op), Sizes{0, 0}) &&
                        op.getStrides() == llvm::ArrayRef<int64_t>{1, 1} &&
                        Same(SizeAt(op, 0), SizeAt(sort, 0));
  return is_start ? sort : nullptr;
}

bool IsLong(Size length) { return !AlwaysLess(length, kLongRow) && length <= INT32_MAX; }

bool TakesFew(ir::SliceOp op) {
  const Size length = SizeAt(op.getInput(), 1);
  return !length.is_constant() || !IsLong(length) || Estimate(SizeAt(op, 1)) < kLongRow ||
         kFewOf * Estimate(SizeAt(op, 1)) <= length;
}

}  // namespace

mlir::Value SortByRadix(ir::ArgSortOp op, ir::TensorBuilder& build) {
  if (op->use_empty()) return nullptr;
  auto slice = mlir::dyn_cast<ir::SliceOp>(*op->user_begin());
  if (!IsLong(SizeAt(op, 1)) || (slice && SortBehind(slice) && TakesFew(slice))) return nullptr;
  const mlir::Value both = build.MakeOfType<ir::RadixSortOp>(
      kI64, {SizeAt(op, 0), 2 * SizeAt(op, 1)}, op.getInput(), op.getDescending());
  return build.Slice(both, {0, 0}, SizesOf(op));
}

mlir::Value SelectLeading(ir::SliceOp op, ir::TensorBuilder& build) {
  ir::ArgSortOp sort = SortBehind(op);
  if (!sort || !TakesFew(op)) return nullptr;
  return build.MakeOfType<ir::TopKOp>(kI64, SizesOf(op), sort.getInput(), sort.getDescending());
}

mlir::Value SearchByReductions(ir::ArgReduceOp op, ir::TensorBuilder& build) {
  const Sizes sizes = SizesOf(op.getInput());
  const auto axis = static_cast<int64_t>(op.getAxis());
  if (!Same(ir::Product(std::span(sizes).subspan(axis + 1)), 1) || !IsLong(sizes[axis]))
    return nullptr;
  const Sizes rows = {ir::Product(std::span(sizes).first(axis)), sizes[axis]};
  const mlir::Value x = build.Reshape(op.getInput(), rows);
  const mlir::Value positions = build.Broadcast(build.Cast(build.Iota(rows[1]), kI32), rows);
  const mlir::Value extreme = build.Broadcast(build.Reduce(x, op.getCombiner(), {1}), rows);
  mlir::Value matches = build.Select(build.Compare<ir::EqualOp>(x, extreme), positions,
                                     build.Splat(INT32_MAX, kI32, rows));
  // If there is a NaN, that is the extreme, and equals nothing.
  if (IsFloat(ir::DTypeOf(x)))
    matches = build.Select(build.Compare<ir::NotEqualOp>(x, x), positions, matches);
  return build.Reshape(build.Cast(build.Reduce(matches, Combine::kMin, {1}), kI64), SizesOf(op));
}

}  // namespace sluice::cpu
