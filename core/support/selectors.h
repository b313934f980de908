// The computations that decide a size from data. Compiled code prepares their operands, and goes on
// from their result, which is a count and a vector of i64.

#pragma once

#include "core/support/memory.h"

namespace sluice::support {

// The first operand of each is a vector of i64, whose elements are named here. The others are
// dense.
enum class Selector : int64_t {  // NOLINT(performance-enum-size): it is a field of a table.
  kNone,
  // (count). The result is empty.
  kCount,
  // (n), and n bools. Gives where they are true.
  kPositions,
  // (rows, columns, `KeyType`, sorted), and a matrix. Gives where each distinct row first is, then
  // how often each appears, then for every row which of them it is. They are in ascending order, or
  // else in order of appearance. All NaNs count as equal.
  kDistinct,
  // (images, classes, n, whether a box is a centre and a size), f32 boxes [images, n, 4], f32
  // scores
  // [images, classes, n], and three f64: the most boxes for a class, the most overlap, and the
  // score
  // to exceed. Gives (image, class, box) for each box that no better one overlaps too much.
  kSuppress,
};

enum class KeyType : uint8_t { kUnsigned, kSigned, kFloat };  // Each of 64 bits.

// False if there is no room.
bool RunSelector(Selector selector, const void* const* operands, int64_t& count,
                 Block<int64_t>& result);

// The intersection over union of two boxes, each given by opposite corners.
float OverlapOf(const float* a, const float* b);

}  // namespace sluice::support
