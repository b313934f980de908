#include "compiler/passes/aliasing.h"

#include <algorithm>

#include "compiler/passes/fusions.h"
#include "compiler/passes/passes.h"

namespace sluice::ir {
namespace {

void CopyFor(mlir::OpOperand& use) {
  mlir::OpBuilder builder(use.getOwner());
  use.set(MakeFusion(builder, use.get(), {}).getResult(0));
}

// Afterwards each alias has a result of its own, of a fusion in the same block.
void InsertCopies(mlir::Block& block) {
  mlir::Operation* terminator = block.getTerminator();
  // A loop's condition is read after what it carries has been overwritten.
  if (mlir::isa<LoopOp>(block.getParentOp()) &&
      llvm::is_contained(block.getArguments(), terminator->getOperand(0))) {
    CopyFor(terminator->getOpOperand(0));
  }
  llvm::DenseSet<mlir::Value> taken;
  for (mlir::Operation& op : block) {
    for (const OutputAlias& alias : AliasesOf(&op)) {
      mlir::Value value = alias.use->get();
      const bool is_made_here = value.getDefiningOp<FusionOp>() && value.getParentBlock() == &block;
      // A loop overwrites its initial values.
      if (!is_made_here || (&op != terminator && !value.hasOneUse()) || !taken.insert(value).second)
        CopyFor(*alias.use);
    }
  }
}

// Null if there is none. A loop can be interrupted.
mlir::Operation* LastThatCanFail(mlir::Block& block) {
  for (mlir::Operation& op : llvm::reverse(block)) {
    if (AnyOp(&op, llvm::IsaPred<AssertOp, RecordOp, AllReduceOp, CustomCallOp, LoopOp>))
      return &op;
  }
  return nullptr;
}

// The last op that must come before the alias's fusion, if that is now after it.
mlir::Operation* ObstacleTo(const OutputAlias& alias, mlir::Operation* commit_point) {
  mlir::Operation* fusion = alias.use->get().getDefiningOp();
  mlir::Operation* last = fusion;
  const auto consider = [&](mlir::Operation* op) {
    if (op != nullptr && last->isBeforeInBlock(op)) last = op;
  };
  consider(commit_point);
  for (mlir::Operation* reader : alias.overwritten.getUsers())
    consider(fusion->getBlock()->findAncestorOpInBlock(*reader));
  return last != fusion ? last : nullptr;
}

// The operand that a scatter's kernel starts from as it is, if another kernel makes it for that.
FusionOp MakerOfTable(FusionOp fusion) {
  mlir::Operation* hero = HeroOf(fusion);
  if (hero == nullptr || !IsScatter(hero)) return nullptr;
  const auto argument = mlir::dyn_cast<mlir::BlockArgument>(WithoutReshapes(hero->getOperand(0)));
  return argument ? fusion.getOperand(argument.getArgNumber()).getDefiningOp<FusionOp>() : nullptr;
}

// Has a run of scatters, such as the gradient of a loop that fills a table has, work in the carried
// buffer throughout. Each would otherwise copy the table, in every iteration.
void ChainScatters(const OutputAlias& alias, const std::vector<OutputAlias>& overwrites) {
  auto later = alias.use->get().getDefiningOp<FusionOp>();
  while (!later.getInPlace()) {
    FusionOp earlier = MakerOfTable(later);
    if (!earlier || earlier->getBlock() != later->getBlock() || earlier.getNumResults() != 1 ||
        !earlier->hasOneUse() || !ReadsInStep(later, earlier.getResult(0)) ||
        !ReadsInStep(earlier, alias.overwritten))
      return;
    const auto is_gone_by_then = [&](const OutputAlias& other) {
      return other.use->get().getDefiningOp()->isBeforeInBlock(later) &&
             llvm::is_contained(earlier.getInputs(), other.overwritten);
    };
    if (llvm::any_of(overwrites, is_gone_by_then)) return;
    earlier->moveBefore(later);
    later.setInPlace(true);
    earlier.setInPlace(llvm::is_contained(earlier.getInputs(), alias.overwritten));
    later = earlier;
  }
}

// A kernel overwrites a buffer only if it is the last to read it. Others write a shadow, which is
// copied at the end of the block.
void MakeOverwritesSafe(mlir::Block& block) {
  std::vector<OutputAlias> overwrites = AliasesOf(block.getTerminator());
  std::erase_if(overwrites, [](const OutputAlias& alias) { return !alias.overwritten; });
  if (overwrites.empty()) return;
  const auto fusion_of = [](const OutputAlias& alias) {
    return alias.use->get().getDefiningOp<FusionOp>();
  };
  // A run that fails changes no variable.
  mlir::Operation* commit_point =
      mlir::isa<LoopOp>(block.getParentOp()) ? nullptr : LastThatCanFail(block);

  // The last first, so that a kernel's users have got out of its way.
  std::ranges::sort(overwrites, [&](const OutputAlias& a, const OutputAlias& b) {
    return fusion_of(b)->isBeforeInBlock(fusion_of(a));
  });
  for (const OutputAlias& alias : overwrites) {
    mlir::Operation* obstacle = ObstacleTo(alias, commit_point);
    if (obstacle != nullptr && IsUsedOnlyFrom(fusion_of(alias), obstacle->getNextNode()))
      fusion_of(alias)->moveAfter(obstacle);
  }
  for (const OutputAlias& alias : overwrites) {
    FusionOp fusion = fusion_of(alias);
    if (ObstacleTo(alias, commit_point) != nullptr || !ReadsInStep(fusion, alias.overwritten)) {
      CopyFor(*alias.use);
    } else if (llvm::is_contained(fusion.getInputs(), alias.overwritten)) {
      fusion.setInPlace(true);
    }
  }
  for (const OutputAlias& alias : overwrites) {
    if (mlir::isa<LoopOp>(block.getParentOp())) ChainScatters(alias, overwrites);
  }
}

}  // namespace

std::vector<OutputAlias> AliasesOf(mlir::Operation* op) {
  std::vector<OutputAlias> aliases;
  if (!op->hasTrait<mlir::OpTrait::IsTerminator>() && !mlir::isa<LoopOp>(op)) return aliases;
  const bool ends_iteration = mlir::isa<YieldOp>(op) && mlir::isa<LoopOp>(op->getParentOp());
  const unsigned first = ends_iteration || mlir::isa<LoopOp>(op) ? 1 : 0;
  for (mlir::OpOperand& use : op->getOpOperands().drop_front(first)) {
    mlir::Value overwritten;
    if (ends_iteration) overwritten = op->getBlock()->getArgument(use.getOperandNumber() - 1);
    if (auto exit = mlir::dyn_cast<mlir::func::ReturnOp>(op))
      overwritten = OverwrittenBy(exit.getParentOp(), use.getOperandNumber());
    if (!Same(TotalSize(use.get()), 0) && use.get() != overwritten)
      aliases.push_back({&use, overwritten});
  }
  return aliases;
}

mlir::Value EarlierStateOf(mlir::Value value) {
  auto fusion = value.getDefiningOp<FusionOp>();
  FusionOp earlier = fusion && fusion.getInPlace() ? MakerOfTable(fusion) : nullptr;
  return earlier ? earlier.getResult(0) : nullptr;
}

void CopyForAliases(mlir::func::FuncOp function) {
  for (mlir::Block* block : BlocksOf(function)) InsertCopies(*block);
}

void WriteInPlace(mlir::func::FuncOp function) {
  for (mlir::Block* block : BlocksOf(function)) MakeOverwritesSafe(*block);
  EraseDeadOps(function);
}

}  // namespace sluice::ir
