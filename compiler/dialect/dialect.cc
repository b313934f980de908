#include "compiler/dialect/dialect.h"

#include "compiler/dialect/dialect.cc.inc"
#define GET_OP_CLASSES
#include "compiler/dialect/ops.cc.inc"

namespace sluice::ir {

void SluiceDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/ops.cc.inc"
      >();
}

mlir::Operation* SluiceDialect::materializeConstant(mlir::OpBuilder& builder, mlir::Attribute value,
                                                    mlir::Type type, mlir::Location loc) {
  return ConstantOp::create(builder, loc, type, mlir::cast<mlir::ElementsAttr>(value));
}

mlir::OpFoldResult ConstantOp::fold(FoldAdaptor adaptor) { return getValue(); }

mlir::LogicalResult PackedMatMulOp::verify() {
  const llvm::ArrayRef<int64_t> lhs = TypeOf(getLhs()).getShape();
  const llvm::ArrayRef<int64_t> panels = TypeOf(getPanels()).getShape();
  const llvm::ArrayRef<int64_t> result = TypeOf(getResult()).getShape();
  const int64_t group = DTypeOf(getLhs()) == DTypeOf(getResult()) ? 1 : kBytesPerWord;
  if (lhs.size() != 3 || panels.size() != 4 || result.size() != 3 || panels[3] < group ||
      lhs.take_front(2) != result.take_front(2) || lhs[0] != panels[0] ||
      lhs[2] != panels[2] * group ||
      panels[1] != llvm::divideCeilSigned(result[2], panels[3] / group)) {
    return emitOpError("expects [b, m, k], [b, ceil(n / w), k, w] and [b, m, n]");
  }
  return mlir::success();
}

mlir::LogicalResult BlockMatMulOp::verify() {
  const llvm::ArrayRef<int64_t> panels = TypeOf(getPanels()).getShape();
  const llvm::ArrayRef<int64_t> scales = TypeOf(getScales()).getShape();
  if (RankOf(getLhs()) != 3 || panels.size() != 4 || scales.size() != 4 ||
      scales != TypeOf(getZeroPoints()).getShape() || panels[1] != scales[1] ||
      panels[2] % scales[2] != 0 || panels[3] != scales[3] * kBytesPerWord)
    return emitOpError("expects panels of [1, p, words, 4 * w], and scales of [1, p, blocks, w]");
  return mlir::success();
}

mlir::LogicalResult QuantizeRunsOp::verify() {
  if (RankOf(getInput()) != 3 || RankOf(getResult()) != 3 ||
      TypeOf(getResult()).getDimSize(2) != TypeOf(getInput()).getDimSize(2) + kTrailerBytes)
    return emitOpError("expects [m, runs, n] and [m, runs, n + 8]");
  return mlir::success();
}

mlir::LogicalResult FusionOp::verifyRegions() {
  if (!llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes()) ||
      !llvm::equal(getBody()->getTerminator()->getOperandTypes(), getResultTypes())) {
    return emitOpError("expects a body with its own operand and result types");
  }
  return mlir::success();
}

mlir::LogicalResult BranchOp::verifyRegions() {
  for (mlir::Region& branch : getBranches()) {
    if (!llvm::equal(branch.front().getTerminator()->getOperandTypes(), getResultTypes())) {
      return emitOpError("expects each branch to yield its result types");
    }
  }
  return mlir::success();
}

mlir::LogicalResult LoopOp::verifyRegions() {
  if (!llvm::equal(getBody()->getTerminator()->getOperandTypes(), getOperandTypes()) ||
      !llvm::equal(getBody()->getArgumentTypes(), getResultTypes()) ||
      !llvm::equal(getInitial().getTypes(), getResultTypes())) {
    return emitOpError("expects the carried values to keep their types");
  }
  return mlir::success();
}

DType DTypeOf(mlir::Value tensor) {
  const mlir::Type type = TypeOf(tensor).getElementType();
  if (type.isF32()) return kF32;
  if (type.isF64()) return kF64;
  if (type.isF16()) return kF16;
  if (type.isBF16()) return kBF16;
  if (type.isInteger(1)) return kBool;
  for (const DType dtype : {kI8, kI16, kI32, kI64, kU8, kU16, kU32, kU64}) {
    if (type.isInteger(8 * SizeOf(dtype)) && type.isUnsignedInteger() == IsUnsignedInteger(dtype))
      return dtype;
  }
  return DType::kUnknown;
}

mlir::Type ElementType(mlir::MLIRContext* context, DType dtype) {
  if (dtype == kF16) return mlir::Float16Type::get(context);
  if (dtype == kBF16) return mlir::BFloat16Type::get(context);
  if (dtype == kF32) return mlir::Float32Type::get(context);
  if (dtype == kF64) return mlir::Float64Type::get(context);
  return mlir::IntegerType::get(
      context, dtype == kBool ? 1 : 8 * SizeOf(dtype),
      IsUnsignedInteger(dtype) ? mlir::IntegerType::Unsigned : mlir::IntegerType::Signless);
}

mlir::Value OverwrittenBy(mlir::func::FuncOp function, unsigned result) {
  const auto argument =
      function.getResultAttrOfType<mlir::IntegerAttr>(result, kOverwritesAttribute);
  return argument ? function.getArgument(argument.getInt()) : nullptr;
}

std::vector<mlir::Block*> BlocksOf(mlir::func::FuncOp function) {
  std::vector<mlir::Block*> blocks;
  function->walk([&](mlir::Block* block) {
    if (!mlir::isa<FusionOp>(block->getParentOp())) blocks.push_back(block);
  });
  return blocks;
}

void EraseDeadOps(mlir::func::FuncOp function) {
  for (mlir::Block* block : BlocksOf(function)) {
    for (mlir::Operation& op : llvm::make_early_inc_range(llvm::reverse(*block))) {
      if (mlir::isOpTriviallyDead(&op)) op.erase();
    }
  }
}

Size CountOperations(FusionOp fusion) {
  Size operations = TotalSize(ResultOf(fusion));
  for (mlir::Operation& op : fusion.getBody()->without_terminator()) {
    if (IsElementwise(&op) || IsReduction(&op)) operations += TotalSize(op.getOperand(0));
  }
  return operations;
}

mlir::Operation* HeroOf(FusionOp fusion) {
  for (mlir::Operation& op : llvm::reverse(*fusion.getBody())) {
    if (IsContraction(&op) || IsSequential(&op)) return &op;
  }
  return WithoutReshapes(ResultOf(fusion)).getDefiningOp<ConcatOp>();
}

}  // namespace sluice::ir
