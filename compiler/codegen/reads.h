// Which elements of its operands one element of an op's result is made from.

#pragma once

#include <vector>

#include "compiler/codegen/index.h"
#include "compiler/dialect/dialect.h"

namespace sluice::codegen {

// The condition 0 <= index < extent.
struct Guard {
  Index index;
  Size extent;

  bool AlwaysHolds() const {
    return AlwaysLess(-1, index.low()) && AlwaysLess(index.high(), extent);
  }
  bool NeverHolds() const {
    return AlwaysLess(index.high(), 0) || AlwaysLess(extent - 1, index.low());
  }
};
using Guards = std::vector<Guard>;

// An element of a tensor. Unless all the guards hold, there is no such element and no memory may be
// touched for it.
struct Read {
  mlir::Value tensor;
  Position position;
  Guards guards;

  Index offset() const { return Linearize(position, ir::SizesOf(tensor)); }
};

// The tensor in memory, or the constant, that `view` shows.
mlir::Value SourceOf(mlir::Value view);
// Where an element of the view lies in that.
Index OffsetInSource(mlir::Value view, const Position& position);

// The extents of an op's own indices: those that a reduction loops over, or the row that a gather
// picks. Other ops have none.
Sizes InnerExtents(mlir::Operation* op);

// One read for each operand, with only the guards that `op` adds and that may fail. For
// element-wise ops, views, padding, concatenation, gathers and reductions.
std::vector<Read> ReadsOf(mlir::Operation* op, const Position& position,
                          const Position& inner = {});

}  // namespace sluice::codegen
