#include "compiler/dialect/bridge.h"
#include "compiler/passes/patterns.h"
#include "compiler/passes/quantized_operand.h"
#include "ops/primitives/scalar.h"

namespace sluice::ir {
namespace {

bool IsEmpty(mlir::Value tensor) { return TypeOf(tensor).getNumElements() == 0; }

// After this, no op has an empty operand or result, so no kernel has to think of them.
mlir::Value RemoveEmptyTensors(mlir::Operation* op, TensorBuilder& build) {
  if (!op->hasTrait<Primitive>()) return nullptr;
  const mlir::Value result = op->getResult(0);
  const auto filled = [&](const Tensor& number) {
    return build.Splat(number, DTypeOf(result), SizesOf(result));
  };
  if (IsEmpty(result)) return filled(0);
  if (llvm::none_of(op->getOperands(), IsEmpty)) return nullptr;

  if (auto reduce = mlir::dyn_cast<ReduceOp>(op)) {
    return filled(scalar::IdentityOf(reduce.getCombiner(), DTypeOf(result)));
  }
  if (auto pad = mlir::dyn_cast<PadOp>(op)) return build.Broadcast(pad.getFill(), SizesOf(result));
  if (auto scatter = mlir::dyn_cast<ScatterOp>(op)) return scatter.getInput();
  if (auto concat = mlir::dyn_cast<ConcatOp>(op)) {
    return build.Concat(llvm::filter_to_vector(concat.getParts(), std::not_fn(IsEmpty)),
                        concat.getAxis());
  }
  // An empty sum is zero, and a gather from no rows has failed its check.
  if (IsContraction(op) || TraitsOf(op).is_linear || mlir::isa<GatherOp>(op)) return filled(0);
  FailOnOp(op, "rule on empty operands");
}

mlir::Value FoldSplats(mlir::Operation* op, TensorBuilder& build) {
  if (!IsElementwise(op) && !IsView(op)) return nullptr;
  std::vector<Tensor> scalars;
  for (const mlir::Value operand : op->getOperands()) {
    const std::optional<Tensor> scalar = SplatValue(operand);
    if (!scalar) return nullptr;
    scalars.push_back(*scalar);
  }
  PrimitiveCall call(op);
  call.result.shape = {};
  const Tensor scalar = IsView(op) ? scalars[0] : call.Evaluate(scalars);
  return build.Splat(scalar, scalar.dtype(), SizesOf(op->getResult(0)));
}

// A quantised matrix must stay in bytes until its contraction has been lowered.
bool WidensCodes(mlir::Operation* op) {
  auto cast = mlir::dyn_cast<CastOp>(op);
  return cast && HoldsBytes(cast.getInput()) && DTypeOf(cast) == kF32 &&
         llvm::count(DimsOf(cast), 1) + 2 <= RankOf(cast);
}

mlir::Value FoldSmallConstants(mlir::Operation* op, TensorBuilder& build) {
  // These are cheaper as index arithmetic than as data.
  if (!op->hasTrait<Primitive>() || mlir::isa<BroadcastOp, IotaOp>(op) || HasOpenSizes(op))
    return nullptr;
  if (WidensCodes(op)) return nullptr;
  const auto is_small = [](mlir::Value tensor) {
    return NumElements(tensor) <= kMaxInlineElements;
  };
  const auto is_small_constant = [&](mlir::Value x) {
    return x.getDefiningOp<ConstantOp>() && is_small(x);
  };
  if (!is_small(op->getResult(0)) || !llvm::all_of(op->getOperands(), is_small_constant))
    return nullptr;
  std::vector<Tensor> inputs;
  for (const mlir::Value operand : op->getOperands())
    inputs.push_back(ConstantValue(operand).value());
  return build.Constant(PrimitiveCall(op).Evaluate(inputs));
}

mlir::LogicalResult EraseTrueAssertion(AssertOp op, mlir::PatternRewriter& rewriter) {
  const std::optional<Tensor> condition = SplatValue(op.getCondition());
  if (!condition || !condition->item<bool>()) return mlir::failure();
  rewriter.eraseOp(op);
  return mlir::success();
}

}  // namespace

void AddConstantPatterns(mlir::RewritePatternSet& patterns) {
  AddRewrite(patterns, RemoveEmptyTensors, /*benefit=*/3);
  AddRewrite(patterns, FoldSplats, /*benefit=*/2);
  AddRewrite(patterns, FoldSmallConstants, /*benefit=*/2);
  patterns.add(EraseTrueAssertion);
}

}  // namespace sluice::ir
