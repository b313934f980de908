// A classifier that trains in microseconds, and hooks made of lambdas.

#pragma once

#include "sluice/sluice.h"

namespace sluice {

inline constexpr int64_t kExamples = 50;

// "x", f32[4], and its class "y", an i32 below 3. Both come from placeholders.
Dataset Examples(Graph& graph);
InputFunction ShuffledBatches(int64_t size);
InputFunction OnePass(int64_t batch_size);

// With a batch norm, and Adam on a schedule.
ModelFunction SmallModel(double dropout);

using HookBody = std::function<absl::Status(TrainingRun&)>;
std::shared_ptr<Hook> AfterEachRun(HookBody body);

}  // namespace sluice
