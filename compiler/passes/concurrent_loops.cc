#include "compiler/passes/concurrent_loops.h"

#include "compiler/passes/aliasing.h"

namespace sluice::ir {
namespace {

constexpr const char* kConcurrentAttribute = "sluice.concurrent";
// Each adds its temporaries to the arena.
constexpr size_t kMaxLoopsInGroup = 8;

using Ops = llvm::SmallPtrSet<mlir::Operation*, 16>;

// Tapes tie a backward pass to its loop as operands do.
bool RecallsFrom(mlir::Operation* reader, mlir::Operation* writer) {
  llvm::DenseSet<uint64_t> tapes;
  writer->walk([&](RecordOp op) { tapes.insert(op.getTape()); });
  return AnyOp(reader, [&](mlir::Operation* op) {
    auto recall = mlir::dyn_cast<RecallOp>(op);
    return recall && tapes.contains(recall.getTape());
  });
}

bool IsSilent(LoopOp loop) {
  return !AnyOp(loop, llvm::IsaPred<PrintOp, AllReduceOp, CustomCallOp>);
}

void AddProducers(mlir::Operation* op, Ops& producers) {
  op->walk([&](mlir::Operation* user) {
    for (const mlir::Value operand : user->getOperands()) producers.insert(operand.getDefiningOp());
  });
}

class Grouper {
 public:
  explicit Grouper(mlir::Block& block) {
    for (const OutputAlias& alias : AliasesOf(block.getTerminator())) {
      if (alias.overwritten) overwriters_.insert(alias.use->get().getDefiningOp());
    }
  }

  void Visit(LoopOp loop) {
    if (!IsSilent(loop)) return group_.clear();
    if (!group_.empty() && group_.size() < kMaxLoopsInGroup && BringUp(loop)) {
      loop->setAttr(kConcurrentAttribute, mlir::UnitAttr::get(loop.getContext()));
    } else {
      group_.clear();
    }
    group_.push_back(loop);
  }

 private:
  // Moves the loop to the end of the group, and what it needs to before the group, if it can.
  bool BringUp(LoopOp loop) {
    Ops needed;
    AddProducers(loop, needed);
    std::vector<mlir::Operation*> ahead;
    for (mlir::Operation* op = loop->getPrevNode(); op != group_.back(); op = op->getPrevNode()) {
      if (!mlir::isa<FusionOp, ConstantOp, WeightOp>(op) || overwriters_.contains(op)) return false;
      if (!needed.contains(op)) continue;
      AddProducers(op, needed);
      ahead.push_back(op);
    }
    for (mlir::Operation* member : group_) {
      if (needed.contains(member) || RecallsFrom(loop, member) || RecallsFrom(member, loop))
        return false;
    }
    for (mlir::Operation* op : llvm::reverse(ahead)) op->moveBefore(group_.front());
    loop->moveAfter(group_.back());
    return true;
  }

  Ops overwriters_;  // Their place in the order has been settled.
  std::vector<mlir::Operation*> group_;
};

}  // namespace

void GroupConcurrentLoops(mlir::func::FuncOp function) {
  for (mlir::Block* block : BlocksOf(function)) {
    Grouper grouper(*block);
    for (const LoopOp loop : llvm::to_vector(block->getOps<LoopOp>())) grouper.Visit(loop);
  }
}

bool JoinsPreviousLoop(mlir::Operation* op) {
  return op != nullptr && op->hasAttr(kConcurrentAttribute);
}

}  // namespace sluice::ir
