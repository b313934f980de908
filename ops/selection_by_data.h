// What the ops that select by data share.

#pragma once

#include <limits>
#include <span>

#include "frontend/op_def.h"

namespace sluice {

// Where a vector of bools is true, as i64.
Value TruePositions(const Expansion& op, Value mask);
// The same for any rank: [rank, count].
Value TrueCoordinates(const Expansion& op, Value mask);

struct DistinctRows {
  Dims firsts;   // Where each first appears.
  Dims counts;   // How often.
  Dims inverse;  // For every row, which of them it is.
};
// In ascending order, or else in order of appearance. All NaNs count as equal.
DistinctRows FindDistinctRows(const Tensor& matrix, bool sorted);

struct Suppression {
  double most = 0;
  double max_overlap = 0;  // As intersection over union.
  double min_score = -std::numeric_limits<double>::infinity();
  bool has_centres_and_sizes = false;  // In place of two opposite corners.
};
// The intersection over union of two boxes, each given by opposite corners.
float OverlapOf(std::span<const float> a, std::span<const float> b);

// The boxes, of four numbers each, that no better one overlaps too much; the best first.
Dims SuppressOverlaps(std::span<const float> boxes, std::span<const float> scores,
                      const Suppression& rules);

}  // namespace sluice
