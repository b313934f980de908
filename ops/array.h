// Ops that rearrange elements. An axis may be negative, counting from the end.

#pragma once

#include "frontend/value.h"

namespace sluice {

Value Identity(Value x, Location location = Location::current());
// The sizes of `x` in this run, as an i64 vector.
Value ShapeOf(Value x, Location location = Location::current());
Value ZerosLike(Value x, Location location = Location::current());
Value OnesLike(Value x, Location location = Location::current());

// One dimension may be -1, for whatever is left. A name stands for the dimension of `x` that has
// it, or else of the nearest value that `x` is computed from: `Reshape(x, {"batch", "time", 4,
// -1})`.
Value Reshape(Value x, const Shape& shape, Location location = Location::current());
// Joins all the axes but the first.
Value Flatten(Value x, Location location = Location::current());
// Adds, or removes, axes of size 1.
Value ExpandDims(Value x, int64_t axis, Location location = Location::current());
Value Squeeze(Value x, Dims axes, Location location = Location::current());

// Axis i of the result is axis permutation[i] of `x`.
Value Transpose(Value x, Dims permutation, Location location = Location::current());
// Swaps two axes, by default those of a matrix.
Value SwapAxes(Value x, int64_t a = -2, int64_t b = -1, Location location = Location::current());

Value BroadcastTo(Value x, Dims shape, Location location = Location::current());
// Repeats the whole of `x` so many times along each axis.
Value Tile(Value x, Dims repeats, Location location = Location::current());

}  // namespace sluice
