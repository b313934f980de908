#include "compiler/passes/quantized_operand.h"

#include "compiler/dialect/bridge.h"

namespace sluice::ir {
namespace {

bool PadsWithZeros(mlir::Operation* op) {
  auto pad = mlir::dyn_cast<PadOp>(op);
  const std::optional<Tensor> fill = pad ? SplatValue(pad.getFill()) : std::nullopt;
  return fill && fill->Cast(kF64).item<double>() == 0;
}

bool IsConstantOf(DType byte, mlir::Value tensor) {
  std::optional<Tensor> value = SplatValue(tensor);
  if (!value && tensor.getDefiningOp<ConstantOp>()) value = ConstantValue(tensor);
  return value && value->Cast(byte).Cast(value->dtype()).IdenticalTo(*value);
}

// Null unless it is a cast of bytes.
mlir::Value BytesOf(mlir::Value tensor) {
  auto cast = tensor.getDefiningOp<CastOp>();
  return cast && HoldsBytes(cast.getInput()) ? cast.getInput() : nullptr;
}

std::optional<QuantizedOperand> MatchCentred(const Viewed& centred) {
  QuantizedOperand operand = {.codes = centred, .centred = centred};
  if (DTypeOf(centred.source) == kI32 && IsConstantOf(kI8, centred.source)) return operand;
  if (auto difference = centred.source.getDefiningOp<SubOp>()) {
    operand.codes = Viewed::Beneath(difference.getLhs(), centred);
    operand.zero_point = Viewed::Beneath(difference.getRhs(), centred);
  }
  operand.codes.source = BytesOf(operand.codes.source);
  if (!operand.codes.source) return std::nullopt;
  if (!operand.zero_point) return operand;
  const DType byte = DTypeOf(operand.codes.source);
  const mlir::Value given = BytesOf(operand.zero_point->source);
  if (given ? DTypeOf(given) == byte : IsConstantOf(byte, operand.zero_point->source))
    return operand;
  return std::nullopt;
}

std::optional<QuantizedOperand> MatchScaled(const Viewed& whole) {
  auto product = whole.source.getDefiningOp<MulOp>();
  if (!product || DTypeOf(product) != kF32) return MatchCentred(whole);
  for (const int side : {0, 1}) {
    if (std::optional<QuantizedOperand> operand =
            MatchCentred(Viewed::Beneath(product->getOperand(side), whole))) {
      operand->scale = Viewed::Beneath(product->getOperand(1 - side), whole);
      return operand;
    }
  }
  return std::nullopt;
}

}  // namespace

Viewed Viewed::Beneath(mlir::Value tensor, const Viewed& outer, bool with_padding) {
  Viewed viewed = {tensor, outer.views};
  for (mlir::Operation* op = tensor.getDefiningOp();
       op != nullptr && (IsView(op) || (with_padding && PadsWithZeros(op)));
       op = viewed.source.getDefiningOp()) {
    viewed.views.push_back(op);
    viewed.source = op->getOperand(0);
  }
  return viewed;
}

mlir::Value Viewed::Of(mlir::Value tensor, TensorBuilder& build, mlir::Value fill) const {
  for (mlir::Operation* view : llvm::reverse(views)) {
    llvm::SmallVector<mlir::Value, 2> operands = {tensor};
    if (mlir::isa<PadOp>(view))
      operands.push_back(fill ? fill : build.Splat(0, DTypeOf(tensor), {}));
    tensor = build.Like(view, operands, Resized(tensor, SizesOf(view->getResult(0))));
  }
  return tensor;
}

bool Viewed::IsScalar() const { return SplatValue(source) || Same(TotalSize(source), 1); }

std::optional<QuantizedOperand> QuantizedOperand::Match(mlir::Value operand) {
  if (DTypeOf(operand) != kF32 && DTypeOf(operand) != kI32) return std::nullopt;
  const Viewed whole = Viewed::Beneath(operand, {}, /*with_padding=*/true);
  std::optional<QuantizedOperand> found = MatchScaled(whole);
  if (!found || llvm::none_of(whole.views, PadsWithZeros)) return found;
  // The codes are padded with their zero point, so there must be just one.
  return !found->zero_point || found->zero_point->IsScalar() ? found : std::nullopt;
}

}  // namespace sluice::ir
