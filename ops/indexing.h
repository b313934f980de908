// Ops whose positions are data. An index that is out of range fails the run, which names it.

#pragma once

#include "frontend/value.h"
#include "ops/primitives/combine.h"

namespace sluice {

struct GatherOptions {
  int64_t axis = 0;
  // So many leading axes are shared: each slice of `x` along them has indices of its own.
  int64_t batch_axes = 0;
};

// Replaces an axis of `x` by the axes of `indices`. `Gather(table, ids)` looks up embeddings.
Value Gather(Operand x, Operand indices, GatherOptions options = {},
             Location location = Location::current());

// `x`, with `updates[i]` combined into `x[indices[i]]` for each i in turn.
Value Scatter(Operand x, Operand indices, Operand updates, Combine combine = Combine::kReplace,
              Location location = Location::current());

struct ScatterOptions {
  int64_t axis = 0;
  Combine combine = Combine::kReplace;
};

// The same along any axis. `updates` has the shape that `Gather` would give.
Value Scatter(Operand x, Operand indices, Operand updates, ScatterOptions options,
              Location location = Location::current());

// With an index for each element: result[i, j] = x[i, indices[i, j]] for axis 1, and the same the
// other way round. `indices` and `updates` have the shape of `x`, but for that axis.
Value GatherAlong(Value x, Operand indices, int64_t axis, Location location = Location::current());
Value ScatterAlong(Value x, Operand indices, Operand updates, ScatterOptions options,
                   Location location = Location::current());

// `size` elements from `start` on, which is an integer scalar of the run.
Value DynamicSlice(Value x, int64_t axis, const Operand& start, const Operand& size,
                   Location location = Location::current());
// `x`, with `update` in place of as many elements from `start` on.
Value DynamicUpdateSlice(Value x, int64_t axis, const Operand& start, Value update,
                         Location location = Location::current());

// Adds a last axis of `depth`, with a one at each index. Here an index out of range gives all
// zeros.
Value OneHot(Value indices, int64_t depth, DType dtype = kF32,
             Location location = Location::current());

// The i64 positions 0, 1, 2, ... along an axis of `x`, as a vector.
Value Positions(Value x, int64_t axis, Location location = Location::current());

}  // namespace sluice
