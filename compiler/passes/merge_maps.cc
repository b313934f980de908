#include "compiler/passes/fusions.h"
#include "compiler/passes/passes.h"

namespace sluice::ir {
namespace {

// Both bound a kernel's registers and its code.
constexpr size_t kMaxResults = 8;
constexpr size_t kMaxOps = 128;
// For a map this small, the call costs more than the work.
constexpr int64_t kTinyMap = 64;
constexpr size_t kMaxCandidates = 16;

// Such a map is best read in tiles, which would not suit another beside it.
bool TurnsRowsIntoColumns(FusionOp fusion) {
  return Estimate(TotalSize(fusion.getResult(0))) > kTinyMap &&
         llvm::any_of(fusion.getBody()->getOps<TransposeOp>(), [](TransposeOp op) {
           return op.getPermutation().back() + 1 != std::ssize(op.getPermutation());
         });
}

bool IsMap(FusionOp fusion) {
  return HeroOf(fusion) == nullptr && !TurnsRowsIntoColumns(fusion) &&
         llvm::none_of(*fusion.getBody(), [](mlir::Operation& op) { return IsReduction(&op); });
}

size_t SizeOf(FusionOp fusion) { return fusion.getBody()->getOperations().size(); }

// Puts a fusion's ops in its place, and returns its results. The ops are added to `ops`.
llvm::SmallVector<mlir::Value> Dissolve(FusionOp fusion, mlir::Operation* point,
                                        llvm::SmallVector<mlir::Operation*>& ops) {
  mlir::Block& body = *fusion.getBody();
  for (auto [inner, outer] : llvm::zip_equal(body.getArguments(), fusion.getInputs()))
    inner.replaceAllUsesWith(outer);
  for (mlir::Operation& op : llvm::make_early_inc_range(body.without_terminator())) {
    op.moveBefore(point);
    ops.push_back(&op);
  }
  return body.getTerminator()->getOperands();
}

// The merged fusion, if the two can be one.
FusionOp Merge(FusionOp first, FusionOp second) {
  if (!IsMap(first) || !Same(SizesOf(first.getResult(0)), SizesOf(second.getResult(0))) ||
      first.getNumResults() + second.getNumResults() > kMaxResults ||
      SizeOf(first) + SizeOf(second) > kMaxOps ||
      !llvm::all_of(first.getResults(),
                    [&](mlir::Value result) { return ReadsInStep(second, result); })) {
    return nullptr;
  }
  const bool can_go_early = llvm::none_of(second.getInputs(), [&](mlir::Value input) {
    return input.getDefiningOp() != nullptr && input.getParentBlock() == first->getBlock() &&
           first->isBeforeInBlock(input.getDefiningOp());
  });
  if (!can_go_early && !IsUsedOnlyFrom(first, second)) return nullptr;

  mlir::Operation* point = can_go_early ? first : second;
  llvm::SmallVector<mlir::Operation*> ops;
  llvm::SmallVector<mlir::Value> results = Dissolve(first, point, ops);
  for (auto [result, computed] : llvm::zip_equal(first.getResults(), results)) {
    result.replaceUsesWithIf(computed,
                             [&](mlir::OpOperand& use) { return use.getOwner() == second; });
  }
  llvm::append_range(results, Dissolve(second, point, ops));
  mlir::OpBuilder builder(point);
  FusionOp merged = MakeFusion(builder, results, ops);
  first->replaceAllUsesWith(merged.getResults().take_front(first.getNumResults()));
  second->replaceAllUsesWith(merged.getResults().take_back(second.getNumResults()));
  second.erase();
  first.erase();
  for (mlir::Operation* op : llvm::reverse(ops)) op->erase();
  return merged;
}

// The earlier fusions that make or read one of the fusion's whole inputs; or for a tiny one, those
// just before it.
llvm::SetVector<mlir::Operation*> Candidates(FusionOp fusion) {
  llvm::SetVector<mlir::Operation*> candidates;
  const auto consider = [&](mlir::Operation* op) {
    if (mlir::isa_and_present<FusionOp>(op) && op->getBlock() == fusion->getBlock() &&
        op->isBeforeInBlock(fusion) && candidates.size() < kMaxCandidates) {
      candidates.insert(op);
    }
  };
  const Size elements = TotalSize(fusion.getResult(0));
  for (const mlir::Value input : fusion.getInputs()) {
    if (!Same(TotalSize(input), elements)) continue;
    consider(input.getDefiningOp());
    llvm::for_each(input.getUsers(), consider);
  }
  mlir::Operation* before = fusion->getPrevNode();
  for (size_t i = 0; Estimate(elements) <= kTinyMap && i < kMaxCandidates && before != nullptr;
       ++i, before = before->getPrevNode())
    consider(before);
  return candidates;
}

FusionOp MergeWithAny(FusionOp fusion) {
  for (mlir::Operation* candidate : Candidates(fusion)) {
    if (FusionOp merged = Merge(mlir::cast<FusionOp>(candidate), fusion)) return merged;
  }
  return nullptr;
}

}  // namespace

void MergeMaps(mlir::func::FuncOp function) {
  for (mlir::Block* block : BlocksOf(function)) {
    for (FusionOp fusion : llvm::to_vector(block->getOps<FusionOp>())) {
      while (fusion && IsMap(fusion)) fusion = MergeWithAny(fusion);
    }
  }
}

}  // namespace sluice::ir
