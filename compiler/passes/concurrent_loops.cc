#include "compiler/passes/concurrent_loops.h"

#include "compiler/passes/handover.h"

namespace sluice::ir {
namespace {

constexpr const char* kConcurrentAttribute = "sluice.concurrent";
// Each adds its temporaries to the arena.
constexpr size_t kMaxLoopsInGroup = 8;

using Ops = llvm::SmallPtrSet<mlir::Operation*, 16>;

// Tapes tie a backward pass to its loop as operands do.
struct Tapes {
  void Add(mlir::Operation* loop) {
    loop->walk([&](RecordOp op) { recorded.insert(op.getTape()); });
    loop->walk([&](RecallOp op) { recalled.insert(op.getTape()); });
  }
  bool ClashWith(const Tapes& other) const {
    return llvm::any_of(recorded, [&](uint64_t tape) { return other.recalled.contains(tape); }) ||
           llvm::any_of(recalled, [&](uint64_t tape) { return other.recorded.contains(tape); });
  }

  llvm::DenseSet<uint64_t> recorded;
  llvm::DenseSet<uint64_t> recalled;
};

bool IsSilent(LoopOp loop) {
  const mlir::WalkResult search = loop.walk([](mlir::Operation* op) {
    return mlir::isa<PrintOp, AllReduceOp, CustomCallOp>(op) ? mlir::WalkResult::interrupt()
                                                             : mlir::WalkResult::advance();
  });
  return !search.wasInterrupted();
}

void AddProducers(mlir::Operation* op, Ops& producers) {
  op->walk([&](mlir::Operation* user) {
    for (const mlir::Value operand : user->getOperands()) producers.insert(operand.getDefiningOp());
  });
}

class Grouper {
 public:
  explicit Grouper(mlir::Block& block) {
    for (const Handover& handover : HandoversOf(block.getTerminator())) {
      if (handover.overwritten) overwriters_.insert(handover.use->get().getDefiningOp());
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
    Tapes own;
    Tapes others;
    own.Add(loop);
    for (mlir::Operation* member : group_) {
      if (needed.contains(member)) return false;
      others.Add(member);
    }
    if (own.ClashWith(others)) return false;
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
