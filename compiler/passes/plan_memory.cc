#include "compiler/dialect/segment_layout.h"
#include "compiler/passes/aliasing.h"
#include "compiler/passes/arena.h"
#include "compiler/passes/concurrent_loops.h"
#include "compiler/passes/open_buffers.h"
#include "compiler/passes/passes.h"
#include "llvm/Support/SaveAndRestore.h"

namespace sluice::ir {
namespace {

class Planner {
 public:
  explicit Planner(const MemoryPolicy& policy)
      : alignment_(policy.alignment),
        arena_(policy.unshared_bytes),
        open_(policy.overlaps_open_buffers) {}

  void Run(mlir::func::FuncOp function) {
    for (const mlir::BlockArgument input : function.getArguments())
      placements_[input] = {.buffer = input.getArgNumber() + 1};
    for (const auto& [use, overwritten] : AliasesOf(function.front().getTerminator())) {
      placements_[use->get()] =
          overwritten
              ? placements_.at(overwritten)
              : Placement{.buffer = function.getNumArguments() + use->getOperandNumber() + 1};
    }
    first_open_buffer_ = LastPortOf(function) + 1;
    Plan(function.front());
    const OpenBuffers::Plan open = open_.Finish();
    for (auto& [op, placements] : placed_) {
      for (Placement& placement : placements) {
        if (placement.buffer >= first_open_buffer_)
          placement.buffer =
              first_open_buffer_ + open.places.at(placement.buffer - first_open_buffer_);
      }
      SetPlacements(op, placements);
    }
    mlir::Builder builder(function);
    function->setAttr(kArenaBytesAttribute, builder.getI64IntegerAttr(arena_.size()));
    open.layout.WriteTo(function);
  }

 private:
  struct Span {
    Placement placement;
    Size bytes;
  };

  void Plan(mlir::Block& block) {
    // What the arena gets back after each op. An initial value lends its place to the loop's
    // result.
    llvm::DenseMap<mlir::Operation*, std::vector<mlir::Value>> expiring;
    std::vector<Span> held;  // Until the last of a group of concurrent loops.
    for (mlir::Operation& op : block.without_terminator()) {
      // Allocating first keeps a kernel's results apart from its operands.
      if (op.getNumResults() > 0 && !mlir::isa<ConstantOp, WeightOp>(op)) {
        llvm::SmallVector<Placement> placements;
        for (mlir::Value result : op.getResults()) {
          if (!placements_.contains(result)) {
            const Placement placement = placements_[result] = Allocate(result);
            if (const mlir::Value heir = HeirOf(result)) placements_[result = heir] = placement;
            expiring[LastUserOf(result)].push_back(result);
          }
          placements.push_back(placements_.at(result));
        }
        placed_[&op] = placements;
      }
      if (JoinsPreviousLoop(&op) || JoinsPreviousLoop(op.getNextNode())) {
        held.push_back(PlanApart(op));
      } else if (!mlir::isa<FusionOp>(op)) {
        PlanRegions(op);
      }
      for (const mlir::Value value : expiring[&op]) held.push_back(SpanOf(value));
      if (JoinsPreviousLoop(op.getNextNode())) continue;
      for (const Span& span : std::exchange(held, {})) Free(span);
    }
    for (const mlir::Value value : expiring[block.getTerminator()]) Free(SpanOf(value));
  }

  void PlanRegions(mlir::Operation& op) {
    for (mlir::Region& region : op.getRegions()) {
      for (const OutputAlias& alias : AliasesOf(region.front().getTerminator())) {
        const unsigned result = alias.use->getOperandNumber() - (mlir::isa<LoopOp>(op) ? 1 : 0);
        const Placement placement = placements_.at(op.getResult(result));
        for (mlir::Value state = alias.use->get(); state; state = EarlierStateOf(state))
          placements_[state] = placement;
      }
      Plan(region.front());
    }
  }

  // Plans a loop's temporaries in an arena of their own, and gives that a place in this one.
  Span PlanApart(mlir::Operation& loop) {
    const llvm::SaveAndRestore apart(is_apart_, true);
    const OpenBuffers before = open_;
    Arena outer = std::exchange(arena_, Arena());
    PlanRegions(loop);
    const int64_t bytes = std::max(arena_.size(), alignment_);
    const Span span = {{.offset = outer.Allocate(bytes)}, bytes};
    // Now that its size is known, again within that place.
    loop.getRegion(0).walk([&](mlir::Operation* op) {
      for (const mlir::Value result : op->getResults()) placements_.erase(result);
    });
    open_ = before;
    arena_ = Arena(/*unshared_bytes=*/0, span.placement.offset);
    PlanRegions(loop);
    arena_ = std::move(outer);
    return span;
  }

  static mlir::Value HeirOf(mlir::Value value) {
    if (!value.hasOneUse() || Same(TotalSize(value), 0)) return nullptr;
    mlir::OpOperand& use = *value.use_begin();
    auto loop = mlir::dyn_cast<LoopOp>(use.getOwner());
    return loop && use.getOperandNumber() > 0 ? loop.getResult(use.getOperandNumber() - 1)
                                              : nullptr;
  }

  // A use inside a branch or a loop counts as one by the whole of it.
  static mlir::Operation* LastUserOf(mlir::Value value) {
    mlir::Operation* last = value.getDefiningOp();
    for (mlir::Operation* user : value.getUsers()) {
      user = last->getBlock()->findAncestorOpInBlock(*user);
      if (last->isBeforeInBlock(user)) last = user;
    }
    return last;
  }

  Placement Allocate(mlir::Value value) {
    if (IsOpen(value)) return {.buffer = first_open_buffer_ + open_.Allocate(TotalBytes(value))};
    return {.offset = arena_.Allocate(AlignedBytes(value))};
  }

  Span SpanOf(mlir::Value value) const {
    return {placements_.at(value), IsOpen(value) ? TotalBytes(value) : Size(AlignedBytes(value))};
  }

  void Free(const Span& span) {
    if (span.placement.buffer == 0) return arena_.Free(span.placement.offset, span.bytes);
    // A loop beside this one must not be given it.
    if (!is_apart_) open_.Free(span.placement.buffer - first_open_buffer_, span.bytes);
  }

  int64_t AlignedBytes(mlir::Value tensor) const {
    return std::max<int64_t>(llvm::divideCeilSigned(NumBytes(tensor), alignment_), 1) * alignment_;
  }

  int64_t alignment_;
  Arena arena_;
  OpenBuffers open_;
  int64_t first_open_buffer_ = 0;
  bool is_apart_ = false;
  llvm::DenseMap<mlir::Value, Placement> placements_;
  llvm::DenseMap<mlir::Operation*, llvm::SmallVector<Placement>> placed_;
};

}  // namespace

void PlanMemory(mlir::func::FuncOp function, const MemoryPolicy& policy) {
  Planner(policy).Run(function);
}

}  // namespace sluice::ir
