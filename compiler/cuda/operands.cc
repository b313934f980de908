#include "compiler/cuda/operands.h"

#include "compiler/codegen/reads.h"
#include "compiler/dialect/bridge.h"

namespace sluice::cuda {
namespace {

using ir::SizesOf;
using ir::TensorBuilder;

constexpr int kMaxWeightDepth = 16;
// A larger variable has columns enough to be read well as it lies, and would be costly to hold
// twice.
constexpr int64_t kMaxTurnedVariable = 1 << 22;

std::optional<Sizes> LayoutOf(const codegen::Index& offset, const codegen::Position& position,
                              const Sizes& dims) {
  Sizes layout = {offset.constant()};
  codegen::Index rest = offset - offset.constant();
  for (const codegen::Index& index : position) {
    layout.push_back(index.is_constant() ? Size() : offset.CoefficientOf(index.AsTerm()));
    rest = rest - (index * layout.back());
  }
  const auto lies_along = [&](size_t inner, size_t outer) {
    return Same(layout[inner + 1], 1) &&
           (Same(dims[outer], 1) || AlwaysLess(dims[inner] - 1, layout[outer + 1]));
  };
  const bool is_dense = lies_along(2, 1) || lies_along(1, 2);
  return rest == 0 && is_dense && AlwaysLess(-1, layout[1]) ? std::optional(layout) : std::nullopt;
}

bool IsWeight(mlir::Value tensor, int depth) {
  if (auto argument = mlir::dyn_cast<mlir::BlockArgument>(tensor)) {
    auto function = mlir::dyn_cast<mlir::func::FuncOp>(argument.getOwner()->getParentOp());
    return function && function.getArgAttr(argument.getArgNumber(), ir::kReadOnlyAttribute);
  }
  mlir::Operation* op = tensor.getDefiningOp();
  if (ir::HasOpenSizes(op) || depth > kMaxWeightDepth) return false;
  if (mlir::isa<ir::ConstantOp, ir::WeightOp>(op)) return true;
  return (ir::IsView(op) || ir::IsElementwise(op) || mlir::isa<ir::PadOp>(op)) &&
         llvm::all_of(op->getOperands(), [&](mlir::Value x) { return IsWeight(x, depth + 1); });
}

bool Permutes(mlir::Operation* op) {
  return mlir::isa_and_present<ir::ReshapeOp, ir::TransposeOp>(op);
}

// Of a weight.
bool Widens(mlir::Value tensor) {
  mlir::Operation* op = tensor.getDefiningOp();
  if (op == nullptr || !(Permutes(op) || ir::IsElementwise(op))) return false;
  return (mlir::isa<ir::CastOp>(op) &&
          SizeOf(ir::DTypeOf(op->getOperand(0))) < SizeOf(ir::DTypeOf(tensor))) ||
         llvm::any_of(op->getOperands(), Widens);
}

mlir::Value Again(mlir::Operation* view, mlir::Value input, TensorBuilder& build) {
  return build.Like(view, input, ir::Resized(input, SizesOf(view->getResult(0))));
}

// `turned` is a transposed view of a weight.
mlir::Value Stored(mlir::Value turned, TensorBuilder& build) {
  const auto [source, layout] = Locate(turned);
  const bool is_whole = Same(ir::TotalSize(source), ir::TotalSize(turned));
  if (source != turned && is_whole && Same(layout[3], 1))
    return build.Reshape(source, SizesOf(turned));
  mlir::Value origin = turned;
  while (Permutes(origin.getDefiningOp())) origin = origin.getDefiningOp()->getOperand(0);
  if (!origin.getDefiningOp<ir::BroadcastOp>() &&
      (origin.getDefiningOp() != nullptr || ir::NumElements(origin) <= kMaxTurnedVariable))
    turned.getDefiningOp()->setAttr(ir::kLaidOutAttribute,
                                    mlir::UnitAttr::get(turned.getContext()));
  return turned;
}

// `turn` of a weight, applied to what it is widened from.
mlir::Value TurnedBeneath(mlir::Value tensor, llvm::function_ref<mlir::Value(mlir::Value)> turn,
                          TensorBuilder& build) {
  mlir::Operation* op = tensor.getDefiningOp();
  if (!Widens(tensor)) {
    const mlir::Value turned = turn(tensor);
    const std::optional<Tensor> splat = ir::SplatValue(tensor);
    return splat ? build.Splat(*splat, splat->dtype(), SizesOf(turned)) : Stored(turned, build);
  }
  if (Permutes(op)) {
    return TurnedBeneath(
        op->getOperand(0), [&](mlir::Value x) { return turn(Again(op, x, build)); }, build);
  }
  const auto operands = llvm::map_to_vector(
      op->getOperands(), [&](mlir::Value x) { return TurnedBeneath(x, turn, build); });
  const mlir::Value result = build.Like(op, operands, ir::Resized(tensor, SizesOf(operands[0])));
  MarkRecomputed(result);
  return result;
}

bool IsReadOnlyByTiles(mlir::Operation* op) {
  return llvm::all_of(op->getUsers(), [](mlir::Operation* user) {
    return mlir::isa<ir::TiledMatMulOp, ir::AttentionOp>(user) ||
           ((ir::IsView(user) || mlir::isa<ir::PadOp>(user)) && IsReadOnlyByTiles(user));
  });
}

}  // namespace

void MarkRecomputed(mlir::Value tensor) {
  tensor.getDefiningOp()->setAttr(ir::kRecomputedAttribute,
                                  mlir::UnitAttr::get(tensor.getContext()));
}

Matrices Locate(mlir::Value matrices) {
  const Sizes dims = SizesOf(matrices);
  codegen::IndexContext context;
  codegen::Position position;
  for (const Size size : dims)
    position.push_back(Same(size, 1) ? codegen::Index() : context.Variable(0, size - 1));
  Matrices best = {matrices, {0, Same(dims[0], 1) ? Size() : dims[1] * dims[2], dims[2], 1}};
  for (codegen::Read read = {matrices, position};;) {
    mlir::Operation* view = read.tensor.getDefiningOp();
    if (view == nullptr || !ir::IsView(view) || ir::IsLaidOut(view)) return best;
    read = codegen::ReadsOf(view, read.position)[0];
    const std::optional<Sizes> layout = LayoutOf(read.offset(), position, dims);
    if (layout && ir::TotalSize(read.tensor) <= INT32_MAX) best = {read.tensor, *layout};
  }
}

bool IsWeight(mlir::Value tensor) { return IsWeight(tensor, 0); }

bool IsWidenedWeight(mlir::Value tensor) { return IsWeight(tensor) && Widens(tensor); }

mlir::Value Turned(mlir::Value matrices, TensorBuilder& build) {
  const auto turn = [&](mlir::Value x) { return build.Transpose(x, {0, 2, 1}); };
  const bool is_stored = Same(ir::SizeAt(matrices, 0), 1) && IsWeight(matrices);
  return is_stored ? TurnedBeneath(matrices, turn, build) : turn(matrices);
}

mlir::Value Narrowed(mlir::Value tensor, TensorBuilder& build) {
  mlir::Operation* op = tensor.getDefiningOp();
  if (auto pad = mlir::dyn_cast_if_present<ir::PadOp>(op); pad && ir::SplatValue(pad.getFill())) {
    const mlir::Value input = Narrowed(pad.getInput(), build);
    return build.Like(op, {input, build.Splat(ir::SplatValue(pad.getFill()).value(), kBF16, {})},
                      ir::Resized(input, SizesOf(pad)));
  }
  // Not before a slice that leaves most of its operand out.
  if (op == nullptr || !ir::IsView(op) ||
      Estimate(ir::TotalSize(op->getOperand(0))) > 4 * Estimate(ir::TotalSize(tensor)))
    return build.Cast(tensor, kBF16);
  return Again(op, Narrowed(op->getOperand(0), build), build);
}

mlir::Value UndoWidening(ir::CastOp op, TensorBuilder& build) {
  auto first = WithoutReshapes(op.getInput()).getDefiningOp<ir::CastOp>();
  const bool is_undone = first && IsHalf(ir::DTypeOf(op)) && ir::DTypeOf(first) == kF32 &&
                         ir::DTypeOf(first.getInput()) == ir::DTypeOf(op);
  return is_undone ? build.Reshape(first.getInput(), SizesOf(op)) : nullptr;
}

void NarrowWhileReading(mlir::func::FuncOp function) {
  function.walk([](ir::CastOp op) {
    mlir::Operation* source = op.getInput().getDefiningOp();
    const bool is_in_memory =
        source == nullptr || !op.getInput().hasOneUse() || ir::IsLibraryCall(source);
    if (IsHalf(ir::DTypeOf(op)) && is_in_memory && !IsWeight(op) && IsReadOnlyByTiles(op))
      MarkRecomputed(op);
  });
}

}  // namespace sluice::cuda
