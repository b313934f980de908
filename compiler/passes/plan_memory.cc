#include <map>
#include <set>

#include "compiler/dialect/segment_layout.h"
#include "compiler/passes/concurrent_loops.h"
#include "compiler/passes/handover.h"
#include "compiler/passes/passes.h"

namespace sluice::ir {
namespace {

// Best fit, with neighbouring holes merged. A hole was in use a moment ago, so it is likely cached.
class Arena {
 public:
  explicit Arena(int64_t unshared_bytes = 0, int64_t start = 0)
      : unshared_bytes_(unshared_bytes), size_(start) {}

  int64_t Allocate(int64_t bytes) {
    if (size_ + bytes <= unshared_bytes_) return std::exchange(size_, size_ + bytes);
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      RemoveHole(offset);
      if (size > bytes) AddHole(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == size_) {
      offset = by_offset_.rbegin()->first;
      RemoveHole(offset);
    }
    size_ = offset + bytes;
    return offset;
  }

  void Free(int64_t offset, int64_t bytes) {
    if (by_offset_.contains(offset + bytes)) bytes += RemoveHole(offset + bytes);
    if (const auto after = by_offset_.lower_bound(offset); after != by_offset_.begin()) {
      if (const auto [start, size] = *std::prev(after); start + size == offset) {
        offset = start;
        bytes += RemoveHole(start);
      }
    }
    AddHole(offset, bytes);
  }

  int64_t size() const { return size_; }

 private:
  void AddHole(int64_t offset, int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }

  int64_t RemoveHole(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  int64_t unshared_bytes_;
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t size_;
};

class Planner {
 public:
  explicit Planner(const MemoryPolicy& policy)
      : alignment_(policy.alignment), arena_(policy.unshared_bytes) {}

  int64_t Run(mlir::func::FuncOp function) {
    for (const mlir::BlockArgument input : function.getArguments())
      placements_[input] = {.buffer = input.getArgNumber() + 1};
    for (const auto& [use, overwritten] : HandoversOf(function.front().getTerminator())) {
      placements_[use->get()] =
          overwritten
              ? placements_.at(overwritten)
              : Placement{.buffer = function.getNumArguments() + use->getOperandNumber() + 1};
    }
    Plan(function.front());
    return arena_.size();
  }

 private:
  struct Span {
    int64_t offset;
    int64_t bytes;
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
            const Placement placement =
                placements_[result] = {.offset = arena_.Allocate(AlignedBytes(result))};
            if (const mlir::Value heir = HeirOf(result)) placements_[result = heir] = placement;
            expiring[LastUserOf(result)].push_back(result);
          }
          placements.push_back(placements_.at(result));
        }
        SetPlacements(&op, placements);
      }
      if (JoinsPreviousLoop(&op) || JoinsPreviousLoop(op.getNextNode())) {
        held.push_back(PlanApart(op));
      } else if (!mlir::isa<FusionOp>(op)) {
        PlanRegions(op);
      }
      for (const mlir::Value value : expiring[&op])
        held.push_back({placements_.at(value).offset, AlignedBytes(value)});
      if (JoinsPreviousLoop(op.getNextNode())) continue;
      for (const auto [offset, bytes] : std::exchange(held, {})) arena_.Free(offset, bytes);
    }
    for (const mlir::Value value : expiring[block.getTerminator()]) Free(value);
  }

  void PlanRegions(mlir::Operation& op) {
    for (mlir::Region& region : op.getRegions()) {
      for (const Handover& handover : HandoversOf(region.front().getTerminator())) {
        const unsigned result = handover.use->getOperandNumber() - (mlir::isa<LoopOp>(op) ? 1 : 0);
        const Placement placement = placements_.at(op.getResult(result));
        placements_[handover.use->get()] = placement;
      }
      Plan(region.front());
    }
  }

  // Plans a loop's temporaries in an arena of their own, and gives that a place in this one.
  Span PlanApart(mlir::Operation& loop) {
    Arena outer = std::exchange(arena_, Arena());
    PlanRegions(loop);
    const int64_t bytes = std::max(arena_.size(), alignment_);
    const Span span = {outer.Allocate(bytes), bytes};
    // Now that its size is known, again within that place.
    loop.getRegion(0).walk([&](mlir::Operation* op) {
      for (const mlir::Value result : op->getResults()) placements_.erase(result);
    });
    arena_ = Arena(/*unshared_bytes=*/0, span.offset);
    PlanRegions(loop);
    arena_ = std::move(outer);
    return span;
  }

  static mlir::Value HeirOf(mlir::Value value) {
    if (!value.hasOneUse() || NumElements(value) == 0) return nullptr;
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

  void Free(mlir::Value value) { arena_.Free(placements_.at(value).offset, AlignedBytes(value)); }

  int64_t AlignedBytes(mlir::Value tensor) const {
    return std::max<int64_t>(llvm::divideCeilSigned(NumBytes(tensor), alignment_), 1) * alignment_;
  }

  int64_t alignment_;
  Arena arena_;
  llvm::DenseMap<mlir::Value, Placement> placements_;
};

}  // namespace

void PlanMemory(mlir::func::FuncOp function, const MemoryPolicy& policy) {
  function->setAttr(kArenaBytesAttribute,
                    mlir::Builder(function).getI64IntegerAttr(Planner(policy).Run(function)));
}

}  // namespace sluice::ir
