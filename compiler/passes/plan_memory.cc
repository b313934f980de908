#include <map>
#include <set>

#include "compiler/dialect/segment_layout.h"
#include "compiler/passes/passes.h"

namespace sluice::ir {
namespace {

constexpr int64_t kAlignment = 64;

// Best fit, with neighbouring holes merged. A hole was in use a moment ago, so it is likely cached.
class Arena {
 public:
  int64_t Allocate(int64_t bytes) {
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

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t size_ = 0;
};

int64_t AlignedBytes(mlir::Value tensor) {
  return llvm::divideCeilSigned(NumBytes(tensor), kAlignment) * kAlignment;
}

}  // namespace

void PlanMemory(mlir::func::FuncOp function) {
  mlir::Block& body = function.front();
  for (mlir::OpOperand& result : body.getTerminator()->getOpOperands()) {
    if (auto fusion = result.get().getDefiningOp<FusionOp>())
      fusion.setOutput(result.getOperandNumber());
  }

  Arena arena;
  llvm::DenseMap<mlir::Value, unsigned> uses_left;
  for (mlir::Operation& op : body) {
    // Allocating first keeps a kernel's result apart from its operands.
    if (auto fusion = mlir::dyn_cast<FusionOp>(op); fusion && !fusion.getOutput()) {
      fusion.setOffset(arena.Allocate(AlignedBytes(fusion)));
      uses_left[fusion] = fusion.getResult().getNumUses();
    }
    for (const mlir::Value operand : op.getOperands()) {
      const auto left = uses_left.find(operand);
      if (left == uses_left.end() || --left->second > 0) continue;
      arena.Free(operand.getDefiningOp<FusionOp>().getOffsetAttr().getInt(), AlignedBytes(operand));
    }
  }
  function->setAttr(kArenaBytesAttribute, mlir::Builder(function).getI64IntegerAttr(arena.size()));
}

}  // namespace sluice::ir
