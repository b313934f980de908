#include "compiler/codegen/reads.h"

#include "llvm/ADT/TypeSwitch.h"

namespace sluice::codegen {
namespace {

using ir::SizesOf;

void Require(Read& read, size_t axis) {
  const Guard guard = {read.position[axis], SizesOf(read.tensor)[axis]};
  if (!guard.AlwaysHolds()) read.guards.push_back(guard);
}

// Without dilation, only every stride-th tap of a window can land on a given element.
bool SkipsTaps(ir::OverlapAddOp op) { return op.getDilation() == 1; }

void MapOverlapAdd(ir::OverlapAddOp op, const Index& inner, Read& read) {
  const auto axis = static_cast<int64_t>(op.getAxis());
  const auto stride = static_cast<int64_t>(op.getStride());
  const Index element = read.position[axis];
  const Index tap = SkipsTaps(op) ? (element % stride) + (inner * stride) : inner;
  const Index start = element - (tap * static_cast<int64_t>(op.getDilation()));
  read.position[axis] = SkipsTaps(op) ? (element / stride) - inner : start / stride;
  read.position.insert(read.position.begin() + axis + 1, tap);
  if (!SkipsTaps(op) && stride > 1) read.guards.push_back({start % stride, 1});
  Require(read, axis);
  Require(read, axis + 1);
}

}  // namespace

mlir::Value SourceOf(mlir::Value view) {
  while (view.getDefiningOp() != nullptr && ir::IsView(view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  return view;
}

Index OffsetInSource(mlir::Value view, const Position& position) {
  Read read = {view, position};
  while (read.tensor.getDefiningOp() != nullptr && ir::IsView(read.tensor.getDefiningOp()))
    read = ReadsOf(read.tensor.getDefiningOp(), read.position)[0];
  return read.offset();
}

Sizes InnerExtents(mlir::Operation* op) {
  return llvm::TypeSwitch<mlir::Operation*, Sizes>(op)
      .Case([](ir::ReduceOp reduce) {
        Sizes extents;
        for (const int64_t axis : reduce.getAxes())
          extents.push_back(SizesOf(reduce.getInput())[axis]);
        return extents;
      })
      .Case([](ir::ArgReduceOp reduce) {
        return Sizes{SizesOf(reduce.getInput())[reduce.getAxis()]};
      })
      .Case([](ir::OverlapAddOp sum) {
        const int64_t taps = SizesOf(sum.getInput())[sum.getAxis() + 1];
        return Sizes{SkipsTaps(sum) ? llvm::divideCeilSigned(taps, sum.getStrideAttr().getInt())
                                    : taps};
      })
      .Case([](ir::GatherOp gather) { return Sizes{SizesOf(gather.getInput())[2]}; })
      .Default(Sizes());
}

std::vector<Read> ReadsOf(mlir::Operation* op, const Position& position, const Position& inner) {
  std::vector<Read> reads;
  for (const mlir::Value operand : op->getOperands()) reads.push_back({operand, position});
  if (reads.empty() || ir::IsElementwise(op)) return reads;

  Position& source = reads[0].position;
  const Sizes dims = SizesOf(reads[0].tensor);
  llvm::TypeSwitch<mlir::Operation*>(op)
      .Case([&](ir::ReshapeOp reshape) {
        source = Delinearize(Linearize(position, SizesOf(reshape)), dims);
      })
      .Case([&](ir::BroadcastOp) {
        source.erase(source.begin(), source.end() - std::ssize(dims));
        for (size_t axis = 0; axis < dims.size(); ++axis) {
          if (Same(dims[axis], 1)) source[axis] = 0;
        }
      })
      .Case([&](ir::TransposeOp transpose) {
        for (size_t axis = 0; axis < dims.size(); ++axis)
          source[transpose.getPermutation()[axis]] = position[axis];
      })
      .Case([&](ir::SliceOp slice) {
        const Sizes starts = ir::StartsOf(slice);
        for (size_t axis = 0; axis < dims.size(); ++axis) {
          source[axis] = (position[axis] * slice.getStrides()[axis]) + starts[axis];
        }
      })
      .Case([&](ir::WindowsOp windows) {
        const int64_t axis = windows.getAxisAttr().getInt();
        source[axis] = (position[axis] * windows.getStrideAttr().getInt()) +
                       (position[axis + 1] * windows.getDilationAttr().getInt());
        source.erase(source.begin() + axis + 1);
      })
      .Case([&](ir::PadOp pad) {
        for (size_t axis = 0; axis < dims.size(); ++axis) {
          if (Same(SizesOf(pad)[axis], dims[axis])) continue;
          source[axis] = position[axis] - pad.getLow()[axis];
          Require(reads[0], axis);
        }
        reads[1].position.clear();
      })
      .Case([&](ir::ConcatOp concat) {
        Size start = 0;
        for (Read& read : reads) {
          read.position[concat.getAxis()] = position[concat.getAxis()] - start;
          Require(read, concat.getAxis());
          start += SizesOf(read.tensor)[concat.getAxis()];
        }
      })
      .Case([&](ir::GatherOp) {
        source[2] = inner[0];
        reads[1].position = {position[0], position[2]};
      })
      .Case([&](ir::ReduceOp reduce) {
        for (const auto [axis, index] : llvm::zip_equal(reduce.getAxes(), inner))
          source[axis] = index;
      })
      .Case([&](ir::ArgReduceOp reduce) { source[reduce.getAxis()] = inner[0]; })
      .Case([&](ir::OverlapAddOp sum) { MapOverlapAdd(sum, inner[0], reads[0]); })
      .Default([&](mlir::Operation*) { ir::FailOnOp(op, "map of reads"); });
  return reads;
}

}  // namespace sluice::codegen
