#pragma once

#include <vector>

#include "core/sizes/names.h"
#include "core/sizes/size_space.h"
#include "core/tensor.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace sluice::ir {

// Holds the op to the type rule of the primitive of the same name.
mlir::LogicalResult VerifyPrimitive(mlir::Operation* op);

template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): MLIR derives from its traits indirectly.
struct Primitive : mlir::OpTrait::TraitBase<Op, Primitive> {
  // NOLINTNEXTLINE(readability-identifier-naming): MLIR looks for this name.
  static mlir::LogicalResult verifyTrait(mlir::Operation* op) { return VerifyPrimitive(op); }
};

}  // namespace sluice::ir

#include "compiler/dialect/dialect.h.inc"
#define GET_OP_CLASSES
#include "compiler/dialect/ops.h.inc"

namespace sluice::ir {

inline mlir::RankedTensorType TypeOf(mlir::Value tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor.getType());
}

// Whether a size of the tensor, or of the op's operands, results or attributes, is open.
inline bool IsOpen(mlir::Value tensor) { return TypeOf(tensor).getEncoding() != nullptr; }
bool HasOpenSizes(mlir::Operation* op);

Sizes SizesOf(mlir::RankedTensorType type);
inline Sizes SizesOf(mlir::Value tensor) { return SizesOf(TypeOf(tensor)); }
Size SizeAt(mlir::Value tensor, int64_t axis);
Size TotalSize(mlir::Value tensor);
inline int64_t RankOf(mlir::Value tensor) { return TypeOf(tensor).getRank(); }
mlir::RankedTensorType TensorOf(mlir::Type element, const Sizes& sizes);
inline mlir::RankedTensorType Resized(mlir::Value model, const Sizes& sizes) {
  return TensorOf(TypeOf(model).getElementType(), sizes);
}

// The attribute of an op that may be open, given its examples.
inline constexpr const char* kOpenAttribute = "open";
Sizes OpenAttribute(mlir::Operation* op, llvm::ArrayRef<int64_t> examples);
void SetOpenAttribute(mlir::Operation* op, const Sizes& sizes);
inline Sizes StartsOf(SliceOp op) { return OpenAttribute(op, op.getStarts()); }
std::optional<Size> RowsOf(FusionOp fusion);

// These pin any open size, so code that uses them is compiled for each value of it.
llvm::ArrayRef<int64_t> DimsOf(mlir::Value tensor);
inline int64_t NumElements(mlir::Value tensor) { return TotalSize(tensor); }

using symbolic::Product;
inline int64_t Product(llvm::ArrayRef<int64_t> dims) {
  return mlir::ShapedType::getNumElements(dims);
}

DType DTypeOf(mlir::Value tensor);
mlir::Type ElementType(mlir::MLIRContext* context, DType dtype);
inline int64_t NumBytes(mlir::Value tensor) {
  return NumElements(tensor) * SizeOf(DTypeOf(tensor));
}
inline Size TotalBytes(mlir::Value tensor) { return TotalSize(tensor) * SizeOf(DTypeOf(tensor)); }

// A processor multiplies the bytes in each 32-bit lane of two vectors, and sums them there.
inline constexpr int64_t kBytesPerWord = 4;

inline bool IsElementwise(mlir::Operation* op) {
  return op->hasTrait<mlir::OpTrait::Elementwise>();
}

// Whether each element of the result is one of the operand's, at a position known beforehand.
inline bool IsView(mlir::Operation* op) {
  return mlir::isa<ReshapeOp, BroadcastOp, TransposeOp, SliceOp, WindowsOp>(op);
}

inline mlir::Value WithoutReshapes(mlir::Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ReshapeOp>()) tensor = reshape.getInput();
  return tensor;
}

// Whether each element of the result is worked out from its position, with no operand.
inline bool IsPositional(mlir::Operation* op) { return mlir::isa<IotaOp, SizeOp>(op); }

// Whether each element of the result comes from a loop of its own over the operand.
inline bool IsReduction(mlir::Operation* op) {
  return mlir::isa<ReduceOp, ArgReduceOp, OverlapAddOp>(op);
}

inline bool IsContraction(mlir::Operation* op) {
  return mlir::isa<MatMulOp, PackedMatMulOp, BlockMatMulOp, ConvolutionOp,
                   ConvolutionInputGradientOp, ConvolutionFilterGradientOp, WinogradOutputOp,
                   TiledMatMulOp, AttentionOp>(op);
}

// Whether the op updates rows of its first operand, by the indices and updates that follow.
inline bool IsScatter(mlir::Operation* op) { return mlir::isa<ScatterOp, LinkedScatterOp>(op); }

// Whether the elements of the result are made together, so that none can be had alone.
inline bool IsSequential(mlir::Operation* op) {
  return IsScatter(op) ||
         mlir::isa<LinkUpdatesOp, CumulativeOp, ArgSortOp, RadixSortOp, TopKOp, MergeRunsOp,
                   TreeEnsembleOp, QuantizeRunsOp, WinogradInputOp, WinogradGradientOp, AppendOp>(
             op);
}

inline bool IsLibraryCall(mlir::Operation* op) {
  return mlir::isa<GemmOp, LibraryConvolutionOp>(op);
}

// Marks an element-wise op that each kernel computes for itself as it reads, such as the widening
// of a weight. Its result is never folded or kept.
inline constexpr const char* kRecomputedAttribute = "sluice.recomputed";
inline bool IsRecomputed(mlir::Operation* op) { return op->hasAttr(kRecomputedAttribute); }
// Marks a view, or padding, that is worth a copy. That of a weight is made once.
inline constexpr const char* kLaidOutAttribute = "sluice.laid_out";
inline bool IsLaidOut(mlir::Operation* op) { return op->hasAttr(kLaidOutAttribute); }

// Whether the user cannot take a view: the elements must lie in memory just as they are.
inline bool NeedsLayout(mlir::OpOperand& use) {
  return IsLibraryCall(use.getOwner()) ||
         (mlir::isa<PackedMatMulOp, BlockMatMulOp>(use.getOwner()) && use.getOperandNumber() > 0);
}

// Marks an argument of a function that is a variable which the function does not write.
inline constexpr const char* kSteadyAttribute = "sluice.steady";
// Marks a result that is the new value of a variable, with the number of its argument. Such results
// come last.
inline constexpr const char* kOverwritesAttribute = "sluice.overwrites";
// That argument, or null.
mlir::Value OverwrittenBy(mlir::func::FuncOp function, unsigned result);

// The function's body and those of its branches and loops, inner ones first.
std::vector<mlir::Block*> BlocksOf(mlir::func::FuncOp function);
void EraseDeadOps(mlir::func::FuncOp function);

// What a fusion yields first.
inline mlir::Value ResultOf(FusionOp fusion) {
  return fusion.getBody()->getTerminator()->getOperand(0);
}

// The op whose loops a fusion's kernel is built around: its last contraction, a sequential op, or a
// concatenation that is the result. Null if the kernel just loops over the result.
mlir::Operation* HeroOf(FusionOp fusion);

// For a fusion with no contraction. One op on one element counts as one.
Size CountOperations(FusionOp fusion);

}  // namespace sluice::ir
