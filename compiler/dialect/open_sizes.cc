// How the dialect holds symbolic sizes. See its description in ops.td.

#include "compiler/dialect/dialect.h"

namespace sluice::ir {
namespace {

Size Decode(mlir::Attribute numbers, llvm::ArrayRef<int64_t> examples, size_t position) {
  const int64_t number = numbers ? mlir::cast<mlir::DenseI64ArrayAttr>(numbers)[position] : 0;
  if (number == 0) return examples[position];
  // IR that was parsed has no expressions.
  const symbolic::SizeSpace* space = numbers.getContext()->getLoadedDialect<SluiceDialect>()->sizes;
  return space != nullptr ? space->Numbered(number) : Size(examples[position]);
}

Sizes Decode(mlir::Attribute numbers, llvm::ArrayRef<int64_t> examples) {
  Sizes sizes(examples.size());
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = Decode(numbers, examples, i);
  return sizes;
}

// Null if they are all constant.
mlir::Attribute Encode(mlir::MLIRContext* context, const Sizes& sizes) {
  if (AreConstant(sizes)) return nullptr;
  return mlir::DenseI64ArrayAttr::get(context, llvm::map_to_vector(sizes, [](Size size) {
                                        return symbolic::SizeSpace::NumberOf(size.Resolved());
                                      }));
}

}  // namespace

bool HasOpenSizes(mlir::Operation* op) {
  return llvm::any_of(op->getOperands(), IsOpen) || llvm::any_of(op->getResults(), IsOpen) ||
         op->getDiscardableAttr(kOpenAttribute);
}

Sizes SizesOf(mlir::RankedTensorType type) { return Decode(type.getEncoding(), type.getShape()); }

Size SizeAt(mlir::Value tensor, int64_t axis) {
  return Decode(TypeOf(tensor).getEncoding(), TypeOf(tensor).getShape(),
                axis < 0 ? axis + RankOf(tensor) : axis);
}

Size TotalSize(mlir::Value tensor) {
  return IsOpen(tensor) ? Product(SizesOf(tensor)) : Size(TypeOf(tensor).getNumElements());
}

mlir::RankedTensorType TensorOf(mlir::Type element, const Sizes& sizes) {
  return mlir::RankedTensorType::get(ExamplesOf(sizes), element,
                                     Encode(element.getContext(), sizes));
}

Sizes OpenAttribute(mlir::Operation* op, llvm::ArrayRef<int64_t> examples) {
  return Decode(op->getDiscardableAttr(kOpenAttribute), examples);
}

void SetOpenAttribute(mlir::Operation* op, const Sizes& sizes) {
  if (const mlir::Attribute numbers = Encode(op->getContext(), sizes))
    op->setDiscardableAttr(kOpenAttribute, numbers);
}

std::optional<Size> RowsOf(FusionOp fusion) {
  if (!fusion.getRows()) return std::nullopt;
  return OpenAttribute(fusion, fusion.getRowsAttr().getInt())[0];
}

llvm::ArrayRef<int64_t> DimsOf(mlir::Value tensor) {
  if (IsOpen(tensor)) std::ignore = NumElements(tensor);
  return TypeOf(tensor).getShape();
}

}  // namespace sluice::ir
