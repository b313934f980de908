// What the ops that select by data share.

#pragma once

#include "frontend/op_def.h"

namespace sluice {

// Where a vector of bools is true, as i64.
Value TruePositions(const Expansion& op, Value mask);
// The same for any rank: [rank, count].
Value TrueCoordinates(const Expansion& op, Value mask);

// Vectors of i64.
struct DistinctRows {
  Value firsts;   // Where each first appears.
  Value counts;   // How often.
  Value inverse;  // For every row, which of them it is.
};
// In ascending order, or else in order of appearance. All NaNs count as equal.
DistinctRows FindDistinctRows(const Expansion& op, Value matrix, bool sorted);

// Scalars of any type of number. The last may be empty.
struct SuppressionLimits {
  Value most;         // For each class of an image.
  Value max_overlap;  // As intersection over union.
  Value min_score;
  bool has_centres_and_sizes = false;  // In place of two opposite corners.
};
// For boxes [images, n, 4] and scores [images, classes, n]: a row (image, class, box) for each box
// that no better one overlaps too much; within a class, the best first.
Value SuppressOverlaps(const Expansion& op, Value boxes, Value scores,
                       const SuppressionLimits& limits);
// The same for boxes [n, 4] and scores [n]: a vector of the boxes' numbers.
Value SuppressOverlapsOfOneClass(const Expansion& op, Value boxes, Value scores,
                                 const SuppressionLimits& limits);

// `Gather` along an axis, at a vector of positions that are known to be in range.
Value GatherSelected(Value x, Value positions, int axis = 0);

}  // namespace sluice
