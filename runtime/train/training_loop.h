#pragma once

#include "runtime/train/model_session.h"

namespace sluice::train {

// Resumes from the model's folder, trains and saves. Gives the step that it reached, and if there
// is an input to evaluate on, the scores there. Throws `Error`.
Scores RunTrainingLoop(Setting& setting, const InputFunction& input,
                       const InputFunction* evaluation_input, const TrainOptions& options);

}  // namespace sluice::train
