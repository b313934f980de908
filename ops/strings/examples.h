// Reads the features of serialised `tf.train.Example` and `tf.train.SequenceExample` records.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "ops/strings/text.h"

namespace sluice {

struct FeatureRequest {
  std::string name;
  DType dtype;  // i64, f32 or string.
};

struct FeatureValues {
  // A row for each record; or of a feature list, for each step of each record.
  Ragged rows;
  std::vector<bool> is_present;  // By record.
  Dims steps;                    // By record, of a feature list.
};

// One for each of `features` and then of `lists`, which only a sequence has. Throws for a record
// that is damaged, or whose feature has another type, and says which.
std::vector<FeatureValues> ParseExamples(const Tensor& records,
                                         std::span<const FeatureRequest> features,
                                         std::span<const FeatureRequest> lists = {});

}  // namespace sluice
