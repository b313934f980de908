#pragma once

#include <functional>
#include <vector>

#include "runtime/train/model_session.h"

namespace sluice::train {

struct FailedTraining {
  const std::vector<Feed>& feeds;  // Of its last step.
  int64_t step;
  // Puts the model's session where the training last started or was saved, and gives that step.
  std::function<int64_t()> rewind;
};

// Has `failure` say where the first NaN or infinity arose. The steps that led to it have
// overwritten the weights, so they are taken again, in a new session for the model that checks for
// those. It only adds a note if that takes too long, or they do not come out the same.
void AddFirstNan(ModelSession& model, const SessionOptions& options, const FailedTraining& training,
                 const std::vector<Endpoint>& fetches, Diagnostic& failure);

}  // namespace sluice::train
