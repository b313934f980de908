#pragma once

#include "compiler/dialect/dialect.h"
#include "core/sizes/size_program_builder.h"
#include "executor/program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace sluice::ir {

inline constexpr const char* kArenaBytesAttribute = "sluice.arena_bytes";

// The number of the function's last output, among `Host::buffers`.
int64_t LastPortOf(mlir::func::FuncOp function);

// Notes where an op's results lie. Buffers are numbered as in `Host::buffers`.
void SetPlacements(mlir::Operation* op, llvm::ArrayRef<Placement> placements);

// Reads the parts of a `Segment` that are the same on every device from a function whose memory has
// been planned: its buffers, and the descriptions of its checks and launches.
class SegmentLayout {
 public:
  // Fills in the segment's constants, and what it needs of arena and tapes. `sizes` is for a
  // function that has open ones.
  SegmentLayout(mlir::func::FuncOp function, Segment& segment,
                symbolic::SizeProgramBuilder* sizes = nullptr);

  Placement PlacementOf(mlir::Value tensor) const { return placements_.at(tensor); }

  Check Describe(AssertOp op) const;
  Line Describe(PrintOp op) const;
  Exchange Describe(AllReduceOp op) const;
  CustomCall Describe(CustomCallOp op) const;
  // Of a fusion or a call of a library.
  static Launch DescribeLaunch(mlir::Operation* op);
  static Size BytesTouched(mlir::Operation* op);

 private:
  template <typename Words>
  Report<Words> ReportOn(mlir::Operation* op) const;

  symbolic::SizeProgramBuilder* sizes_;
  llvm::DenseMap<mlir::Value, Placement> placements_;
};

}  // namespace sluice::ir
