#include "compiler/passes/attention.h"

#include <cmath>

#include "compiler/dialect/bridge.h"

namespace sluice::ir {
namespace {

// Of a query and of a value, which lie whole in a kernel's own memory.
constexpr int64_t kMaxHeadSize = 128;
constexpr size_t kMaxScoreOps = 24;

// Through reshapes, and casts between floats, that nothing else uses. Null if something does.
mlir::Value SourceOf(mlir::Value tensor) {
  for (; tensor.hasOneUse(); tensor = tensor.getDefiningOp()->getOperand(0)) {
    mlir::Operation* op = tensor.getDefiningOp();
    if (!mlir::isa_and_present<ReshapeOp, CastOp>(op) || !IsFloat(DTypeOf(op->getOperand(0))))
      return tensor;
  }
  return nullptr;
}

template <typename Op>
Op SourceAs(mlir::Value tensor) {
  const mlir::Value source = SourceOf(tensor);
  return source ? source.getDefiningOp<Op>() : nullptr;
}

// The tensor with one element for each row that `tensor` repeats along its last axis.
mlir::Value RowsOf(mlir::Value tensor) {
  auto broadcast = tensor.getDefiningOp<BroadcastOp>();
  const bool repeats =
      broadcast && RankOf(broadcast.getInput()) > 0 && Same(SizeAt(broadcast.getInput(), -1), 1) &&
      Same(TotalSize(broadcast.getInput()) * SizeAt(tensor, -1), TotalSize(tensor));
  return repeats && tensor.hasOneUse() ? broadcast.getInput() : nullptr;
}

bool ReducesRows(mlir::Value totals, Combine combiner, mlir::Value input) {
  auto op =
      totals && totals.hasOneUse() ? WithoutReshapes(totals).getDefiningOp<ReduceOp>() : nullptr;
  return op && op->hasOneUse() && op.getInput() == input && op.getCombiner() == combiner &&
         op.getAxes() == llvm::ArrayRef(RankOf(input) - 1);
}

// The scores of which `weights` are the softmax, or null.
mlir::Value ScoresOf(mlir::Value weights) {
  mlir::Operation* op = weights.getDefiningOp();
  if (!mlir::isa_and_present<MulOp, DivOp>(op)) return nullptr;
  mlir::Value totals = RowsOf(op->getOperand(1));
  if (totals && mlir::isa<MulOp>(op)) {
    auto inverse = totals.hasOneUse() ? totals.getDefiningOp<DivOp>() : nullptr;
    const std::optional<Tensor> one = inverse ? SplatValue(inverse.getLhs()) : std::nullopt;
    totals = one && one->Cast(kF64).item<double>() == 1 ? inverse.getRhs() : mlir::Value();
  }
  auto powers = op->getOperand(0).getDefiningOp<ExpOp>();
  if (!powers || !powers.getResult().hasNUses(2) || !ReducesRows(totals, Combine::kAdd, powers))
    return nullptr;
  auto shifted = powers.getInput().getDefiningOp<SubOp>();
  const bool is_shifted = shifted && shifted->hasOneUse() && shifted.getLhs().hasNUses(2) &&
                          ReducesRows(RowsOf(shifted.getRhs()), Combine::kMax, shifted.getLhs());
  return is_shifted ? shifted.getLhs() : mlir::Value();
}

// The one matmul that the tensor follows from, by ops that keep each element in its place and whose
// results go nowhere else.
MatMulOp ProductBehind(mlir::Value scores) {
  llvm::SetVector<mlir::Operation*> ops;
  llvm::SmallVector<MatMulOp> products;
  ops.insert(scores.getDefiningOp());
  for (size_t i = 0; i < ops.size() && ops.size() <= kMaxScoreOps; ++i) {
    mlir::Operation* op = ops[i];
    if (op == nullptr || op->getBlock() != scores.getParentBlock()) continue;
    if (auto product = mlir::dyn_cast<MatMulOp>(op)) products.push_back(product);
    if (!IsElementwise(op) && !mlir::isa<ReshapeOp>(op)) continue;
    for (const mlir::Value operand : op->getOperands()) {
      if (operand.hasOneUse()) ops.insert(operand.getDefiningOp());
    }
  }
  return products.size() == 1 ? products[0] : nullptr;
}

// Whether `tensor` is a finite number wherever `mask` is false.
bool IsFilledOutside(mlir::Value mask, mlir::Value tensor, std::optional<double> number) {
  auto select = tensor.getDefiningOp<SelectOp>();
  const std::optional<Tensor> fill = select ? SplatValue(select.getIfFalse()) : std::nullopt;
  if (!fill || select.getCondition() != mask) return false;
  const auto value = fill->Cast(kF64).item<double>();
  return std::isfinite(value) && value == number.value_or(value);
}

// x, if the tensor is x with zeros for its NaNs, and nothing else uses x. PyTorch's exporter writes
// that for the queries that may look at no key.
mlir::Value BeforeDroppingNans(mlir::Value tensor) {
  auto select = tensor.getDefiningOp<SelectOp>();
  auto test = select ? select.getCondition().getDefiningOp<NotEqualOp>() : nullptr;
  if (!test || !test->hasOneUse()) return nullptr;
  const mlir::Value x = select.getIfFalse();
  const std::optional<Tensor> fill = SplatValue(select.getIfTrue());
  const bool drops = test.getLhs() == x && test.getRhs() == x && x.hasNUses(3) && fill &&
                     fill->Cast(kF64).item<double>() == 0;
  return drops ? x : nullptr;
}

bool FitsHead(Size size) { return size.is_constant() && size <= kMaxHeadSize; }

}  // namespace

std::optional<AttentionParts> AttentionParts::Match(MatMulOp weighing) {
  const DType dtype = DTypeOf(weighing);
  const Sizes sizes = SizesOf(weighing.getLhs());
  mlir::Value weights = SourceOf(weighing.getLhs());
  if ((dtype != kF32 && !IsHalf(dtype)) || !weights || !FitsHead(SizeAt(weighing, 2)))
    return std::nullopt;
  // A query that may look at no key gives zeros.
  mlir::Value mask;
  const mlir::Value with_nans = BeforeDroppingNans(weights);
  if (with_nans) {
    weights = with_nans;
  } else if (auto select = weights.getDefiningOp<SelectOp>()) {
    mask = select.getCondition();
    weights = IsFilledOutside(mask, select, 0) ? SourceOf(select.getIfTrue()) : nullptr;
  }
  mlir::Value scores = weights ? ScoresOf(weights) : nullptr;
  if (!scores || scores.getParentBlock() != weighing->getBlock() || SizeOf(DTypeOf(scores)) > 4 ||
      !Same(SizeAt(scores, -1), sizes[2]) || (mask && !IsFilledOutside(mask, scores, std::nullopt)))
    return std::nullopt;
  MatMulOp product = ProductBehind(scores);
  if (!product || DTypeOf(product) != dtype || !Same(SizesOf(product), sizes) ||
      !FitsHead(SizeAt(product.getLhs(), 2)))
    return std::nullopt;
  return AttentionParts{product, scores, mask, weighing, static_cast<bool>(with_nans)};
}

mlir::Value AttentionParts::Fuse(mlir::Value values, bool tf32, TensorBuilder& build) {
  product->setAttr(kScoresAttribute, mlir::UnitAttr::get(product.getContext()));
  const Sizes sizes = SizesOf(product);
  const mlir::Value turned = build.Transpose(values, {0, 2, 1});
  const mlir::Value result = build.MakeOfType<AttentionOp>(
      kF32, {sizes[0], sizes[1], 1, SizeAt(weighing, 2)}, build.Reshape(scores, sizes), turned,
      mask ? build.Reshape(mask, sizes) : mask, tf32, drops_nans);
  return build.Cast(build.Reshape(result, SizesOf(weighing)), DTypeOf(weighing));
}

mlir::Value JoinHeads(TransposeOp op, TensorBuilder& build) {
  auto attention = SourceAs<AttentionOp>(op.getInput());
  if (!attention || op.getPermutation() != llvm::ArrayRef<int64_t>{0, 2, 1, 3} ||
      !Same(SizeAt(attention, 2), 1) || !Same(SizeAt(op, 1), SizeAt(attention, 1)) ||
      !Same(SizeAt(op, 3), SizeAt(attention, 3)) || attention->getBlock() != op->getBlock())
    return nullptr;
  // It has at most the one cast that `Fuse` left.
  auto cast = WithoutReshapes(op.getInput()).getDefiningOp<CastOp>();
  if (cast && WithoutReshapes(cast.getInput()) != attention.getResult()) return nullptr;
  return build.Cast(build.Like(attention, attention.getOperands(), Resized(attention, SizesOf(op))),
                    DTypeOf(op));
}

}  // namespace sluice::ir
