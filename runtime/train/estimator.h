// A training loop that survives crashes, and that `mpirun` spreads over several processes.
//
//   ModelSpec Model(const Features& batch, Mode mode) {
//     Value logits = Dense(batch["x"], 10);
//     if (mode == Mode::kPredict) return {.predictions = {{"class", ArgMax(logits, -1)}}};
//     Value loss = Mean(SoftmaxCrossEntropy(logits, batch["y"]));
//     return {.loss = loss,
//             .metrics = {{"accuracy", StreamingAccuracy(logits, batch["y"])}},
//             .train = Adam(1e-3).Minimize(loss)};
//   }
//
//   Estimator estimator(Model, "model_folder");
//   absl::StatusOr<Scores> scores = estimator.TrainAndEvaluate(train, test, {.until_step = 5000});

#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/train/checkpoint.h"
#include "runtime/train/hooks.h"
#include "runtime/train/model_spec.h"

namespace sluice {

// Where the model's weights come from while its folder has no checkpoint.
struct WarmStart {
  std::filesystem::path checkpoint;
  RestoreOptions options;
};

struct EstimatorOptions {
  uint64_t seed = 0;                // Of each graph.
  int64_t checkpoint_every = 1000;  // Steps. With zero, only hooks, evaluations and the end save.
  int64_t keep_checkpoints = 5;
  int64_t summary_every = 100;  // Steps. With zero, no event file is written.
  bool fail_on_nan = true;      // Adds a `NanLossHook`, and saves no weights that are not finite.
  // Whether replicas take the input's batches in turn. Otherwise it should consult `ThisReplica`.
  bool shard_input = true;
  std::optional<WarmStart> warm_start;
  // Zero threads means a fair share of the processors among the replicas on this machine.
  SessionOptions session;
  // Takes each line of progress. By default they go to the standard error stream, under a bar if
  // that is a terminal.
  std::function<void(std::string_view line)> log;
};

struct TrainOptions {
  // The global step to stop at. Without one, it trains until the input ends or a hook stops it.
  std::optional<int64_t> until_step;
  int64_t evaluate_every = 1000;  // Steps, for `TrainAndEvaluate`. With zero, only at the end.
  std::vector<std::shared_ptr<Hook>> hooks;
};

// All its state is in its folder: every call starts from the newest checkpoint there. Under
// `mpirun`, each rank must make the same calls, and gets the same results.
class Estimator {
 public:
  Estimator(ModelFunction model, std::filesystem::path folder, EstimatorOptions options = {})
      : model_(std::move(model)), folder_(std::move(folder)), options_(std::move(options)) {}

  // Gives the global step that it reached and saved. The input goes on from where it was, or if it
  // had ended or is other data, starts again. On SIGINT or SIGTERM it saves, and its status is
  // `kCancelled`.
  absl::StatusOr<int64_t> Train(const InputFunction& input, const TrainOptions& options = {}) const;

  // Over the whole of the input, which must end.
  absl::StatusOr<Scores> Evaluate(const InputFunction& input) const;

  // The same as `Train`, with evaluations on the way, each after a checkpoint. Gives the last.
  absl::StatusOr<Scores> TrainAndEvaluate(const InputFunction& train_input,
                                          const InputFunction& evaluation_input,
                                          const TrainOptions& options = {}) const;

  // For the whole of the input, joined along the first axis.
  absl::StatusOr<Predictions> Predict(const InputFunction& input) const;
  // A batch at a time, until the input ends or `consume` fails.
  absl::Status Predict(const InputFunction& input,
                       const std::function<absl::Status(const Predictions&)>& consume) const;

  const std::filesystem::path& folder() const { return folder_; }

 private:
  ModelFunction model_;
  std::filesystem::path folder_;
  EstimatorOptions options_;
};

}  // namespace sluice
