#pragma once

#include <functional>
#include <vector>

#include <optional>
#include "compiler/codegen/reads.h"

namespace sluice::codegen {

// Loops that visit a range of offsets in order: `Linearize` of their indices is the offset.
struct LoopPlan {
  Sizes extents;  // There is at least one.
  // Whether running the last loop on vectors would take a better direction from a reduction inside,
  // whose elements are next to each other in memory.
  bool leave_lanes_to_reductions = false;
  // Whether every read moves by at most one element for each step of the last loop.
  bool is_contiguous = true;
  // If not, another loop of which that is true, and along which every read that crosses the last
  // loop does move.
  std::optional<size_t> contiguous_loop;
};

// Splits and joins the axes of `dims` until as few divisions as possible are left in the addresses
// that `reads`, given a position in `dims`, lead to within their fusion. Of equally good plans it
// takes the one with the fewest loops. The first `fixed_rows` rows, a product of leading sizes,
// stay a product of leading extents.
LoopPlan PlanLoops(IndexContext& context, const Sizes& dims,
                   const std::function<std::vector<Read>(const Position&)>& reads,
                   Size fixed_rows = 1);

// For computing tensors of one shape.
LoopPlan PlanLoops(IndexContext& context, mlir::ValueRange tensors, Size fixed_rows = 1);

}  // namespace sluice::codegen
