#pragma once

#include "runtime/train/model_session.h"

namespace sluice::train {

// Scores one set of weights after another, on one input. Its methods throw `Error`.
class Evaluator {
 public:
  // Finds the model's mistakes at once.
  Evaluator(Setting& setting, const InputFunction& input);

  // Nothing if a replica is interrupted. The scores are logged, and written for TensorBoard.
  std::optional<Scores> Evaluate(CheckpointFile weights);

  // See `SummaryWriter::RestartAt`.
  void RestartSummariesAt(int64_t step);

 private:
  void SumMetricsOverTeam() const;
  void WriteSummaries(const std::function<absl::Status(const SummaryWriter&)>& write);

  Setting& setting_;
  ModelSession model_;
  std::vector<Value> per_batch_;  // The loss, the batch's shape, then the metrics' updates.
  std::vector<Wish> wishes_;
  Snapshot at_start_;             // So that nothing is left over from one evaluation to the next.
  std::vector<Variable> totals_;  // Of the metrics, if there are several replicas.
  bool is_writing_;
  std::optional<SummaryWriter> writer_;
};

// Evaluations as a checkpoint keeps them.
void AddScores(const std::vector<Scores>& evaluations, CheckpointEntries& entries);
std::vector<Scores> ScoresIn(const CheckpointEntries& entries);

}  // namespace sluice::train
