// Measures that add up over many runs.
//
//   Metric accuracy = StreamingAccuracy(logits, labels);
//   for (const auto& batch : test_set) session.Run(FeedsOf(batch), {}, {accuracy.update});
//   session.Run({}, {accuracy.value});
//
// They count in f64 and give an f32 scalar, which is zero while there is nothing to divide by.

#pragma once

#include "frontend/value.h"

namespace sluice {

struct Metric {
  Value value;   // Over the earlier runs. It needs no feed.
  Value update;  // Counts this run's batch, and gives the measure with that included.
  Effect reset;  // In a run with `update`, it comes first.
};

// Of all the elements, however they were split into batches. `weights` have their shape.
Metric StreamingMean(Value values, Location location = Location::current());
Metric StreamingMean(Value values, Value weights, Location location = Location::current());

// How often the largest of `logits`[..., classes] is the class that `labels`[...] number.
Metric StreamingAccuracy(Value logits, Value labels, Location location = Location::current());

// Both take bools of one shape.
Metric StreamingPrecision(Value predicted, Value actual, Location location = Location::current());
Metric StreamingRecall(Value predicted, Value actual, Location location = Location::current());

// The area under the ROC curve, with `probabilities` put in so many equal bins. `actual` are bools.
Metric StreamingAuc(Value probabilities, Value actual, int64_t bins = 200,
                    Location location = Location::current());

}  // namespace sluice
