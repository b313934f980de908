#include "compiler/codegen/fusion_numbering.h"

#include <map>

namespace sluice::codegen {
namespace {

size_t HashOf(ir::FusionOp fusion) {
  llvm::hash_code hash = llvm::hash_combine(fusion.getType(0), fusion.getRowsAttr());
  for (mlir::Operation& op : *fusion.getBody()) {
    hash = llvm::hash_combine(hash, op.getName(), op.getAttrDictionary(),
                              llvm::hash_combine_range(op.getOperandTypes()));
  }
  return hash;
}

bool AreAlike(ir::FusionOp a, ir::FusionOp b) {
  return a.getProperties() == b.getProperties() &&
         a->getDiscardableAttr(ir::kOpenAttribute) == b->getDiscardableAttr(ir::kOpenAttribute) &&
         mlir::OperationEquivalence::isRegionEquivalentTo(
             &a.getRegion(), &b.getRegion(), mlir::OperationEquivalence::IgnoreLocations);
}

}  // namespace

FusionNumbering::FusionNumbering(mlir::func::FuncOp function) {
  std::map<size_t, std::vector<size_t>> by_hash;
  function.walk([&](ir::FusionOp fusion) {
    std::vector<size_t>& candidates = by_hash[HashOf(fusion)];
    const auto alike = llvm::find_if(
        candidates, [&](size_t number) { return AreAlike(distinct_[number], fusion); });
    if (alike != candidates.end()) {
      numbers_[fusion] = *alike;
      return;
    }
    numbers_[fusion] = candidates.emplace_back(distinct_.size());
    distinct_.push_back(fusion);
  });
}

}  // namespace sluice::codegen
