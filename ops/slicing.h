// Cutting tensors apart and putting them together. An axis may be negative, counting from the end.

#pragma once

#include <optional>
#include <vector>

#include "frontend/value.h"

namespace sluice {

// Python's `start:stop:step`. Negative positions count from the end, and both ends are clamped.
struct SliceRange {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};

// `x[:, 1:3]` is `Slice(x, 1, {1, 3})`, and `x[::2]` is `Slice(x, 0, {.step = 2})`.
Value Slice(Value x, int64_t axis, SliceRange range, Location location = Location::current());
Value Reverse(Value x, int64_t axis, Location location = Location::current());

// Into `count` equal parts. A count below 1 gives one poisoned value.
std::vector<Value> Split(Value x, int64_t axis, int count, Location location = Location::current());

// Into parts of these sizes, of which one may be -1, for whatever is left.
std::vector<Value> Split(Value x, int64_t axis, Dims sizes,
                         Location location = Location::current());

Value Concat(const std::vector<Operand>& parts, int64_t axis,
             Location location = Location::current());
// Along a new axis.
Value Stack(const std::vector<Operand>& parts, int64_t axis = 0,
            Location location = Location::current());

// Adds `low[axis]` and `high[axis]` copies of a scalar at the two ends of each axis.
Value Pad(Value x, Dims low, Dims high, Operand value = 0, Location location = Location::current());

// `kReflect` makes 3 2 | 1 2 3, and `kSymmetric` makes 2 1 | 1 2 3.
enum class Mirror : uint8_t { kReflect, kSymmetric };
Value MirrorPad(Value x, Dims low, Dims high, Mirror mirror,
                Location location = Location::current());

}  // namespace sluice
