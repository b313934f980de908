// Ops whose results have as many elements as the data calls for. A session compiles what comes
// before and after them once, for all sizes.

#pragma once

#include <limits>

#include "frontend/value.h"

namespace sluice {

// The coordinates of the elements that are not zero, or are true: i64[count, rank].
Value NonZero(Value x, Location location = Location::current());

// The slices of `x` where a mask of its first axes is true, along one new first axis.
Value BooleanMask(Value x, Value mask, Location location = Location::current());

struct Uniques {
  Value values;   // In ascending order. All NaNs count as one.
  Value inverse;  // For each element, which of them it is, as i64.
  Value counts;
};

// Of the elements of a vector, or the slices along the first axis of another tensor.
Uniques Unique(Value x, Location location = Location::current());

struct SuppressionOptions {
  int64_t max_count = std::numeric_limits<int64_t>::max();
  double max_overlap = 0.5;  // As intersection over union.
  double min_score = -std::numeric_limits<double>::infinity();
};

// The i64 positions of the `boxes`[n, 4], each given by two opposite corners, that no box with a
// higher one of the `scores`[n] overlaps too much. The best comes first.
Value NonMaxSuppression(Value boxes, Value scores, const SuppressionOptions& options = {},
                        Location location = Location::current());

}  // namespace sluice
