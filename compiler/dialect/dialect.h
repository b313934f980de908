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
#include "ops/primitives/attributes.h"

namespace sluice::ir {

std::optional<Combine> CombinerOf(mlir::Attribute name);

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

// The definition of an op that has the `Primitive` trait. Null if the IR names none.
const OpDef* PrimitiveOf(mlir::Operation* op);
// For an op that a list of cases has left out.
[[noreturn]] inline void FailOnOp(mlir::Operation* op, const char* lacking) {
  Fail("internal", "there is no %s for `%s`", lacking, op->getName().getStringRef().str());
}

Traits TraitsOf(mlir::Operation* op);
inline Kind KindOf(mlir::Operation* op) { return TraitsOf(op).kind; }
inline bool IsElementwise(mlir::Operation* op) {
  return op->hasTrait<mlir::OpTrait::Elementwise>();
}
inline bool IsView(mlir::Operation* op) { return KindOf(op) == Kind::kView; }
inline bool IsPositional(mlir::Operation* op) { return KindOf(op) == Kind::kPositional; }
inline bool IsReduction(mlir::Operation* op) { return KindOf(op) == Kind::kReduction; }
inline bool IsContraction(mlir::Operation* op) { return KindOf(op) == Kind::kContraction; }
inline bool IsSequential(mlir::Operation* op) { return KindOf(op) == Kind::kSequential; }
inline bool IsLibraryCall(mlir::Operation* op) { return KindOf(op) == Kind::kLibraryCall; }
// Whether the op updates rows of its first operand, by the indices and updates that follow.
inline bool IsScatter(mlir::Operation* op) {
  return IsSequential(op) && TraitsOf(op).takes_indices;
}

inline mlir::Value WithoutReshapes(mlir::Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ReshapeOp>()) tensor = reshape.getInput();
  return tensor;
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
inline constexpr const char* kReadOnlyAttribute = "sluice.read_only";
// Marks a result that is the new value of a variable, with the number of its argument. Such results
// come last.
inline constexpr const char* kOverwritesAttribute = "sluice.overwrites";
// That argument, or null.
mlir::Value OverwrittenBy(mlir::func::FuncOp function, unsigned result);

// The function's body and those of its branches and loops, inner ones first.
std::vector<mlir::Block*> BlocksOf(mlir::func::FuncOp function);
// Whether `root`, or any op within it, passes the test.
inline bool AnyOp(mlir::Operation* root, llvm::function_ref<bool(mlir::Operation*)> test) {
  const auto visit = [&](mlir::Operation* op) { return mlir::WalkResult(mlir::failure(test(op))); };
  return root->walk(visit).wasInterrupted();
}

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
