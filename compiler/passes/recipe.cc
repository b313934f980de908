#include "compiler/passes/recipe.h"

#include "compiler/dialect/bridge.h"
#include "core/weight.h"
#include "llvm/Support/BLAKE3.h"

namespace sluice::ir {

WeightCache::Key RecipeKeyOf(mlir::Value value,
                             llvm::function_ref<WeightCache::Key(mlir::Value)> key_of_operand) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << value.getType();
  mlir::Operation* op = value.getDefiningOp();
  if (op == nullptr) {
    const Node* node = NodeAt(value.getLoc());
    stream << "argument" << (node != nullptr ? node->id : -1);
  } else if (auto constant = mlir::dyn_cast<ConstantOp>(op)) {
    stream << "constant"
           << llvm::toStringRef(
                  mlir::cast<mlir::DenseElementsAttr>(constant.getValue()).getRawData());
  } else if (mlir::isa<WeightOp>(op)) {
    const Tensor tensor = ConstantValue(value).value_or(Tensor());
    const auto* weight = tensor.source<Weight>();
    weight != nullptr ? stream << "weight" << weight->id()
                      : stream << "at" << tensor.bytes().data();
  } else {
    stream << op->getName() << op->getAttrDictionary();
    for (const mlir::Value operand : op->getOperands())
      stream << llvm::toStringRef(key_of_operand(operand));
  }
  return llvm::BLAKE3::hash<sizeof(WeightCache::Key)>(llvm::arrayRefFromStringRef(text));
}

}  // namespace sluice::ir
