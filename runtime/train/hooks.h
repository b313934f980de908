// Code that an `Estimator` calls while it trains.
//
//   struct StopWhenGood : Hook {
//     absl::Status AfterRun(TrainingRun& run) override {
//       if (run.loss() < 0.01) run.RequestStop("the loss is low enough");
//       return absl::OkStatus();
//     }
//   };
//   estimator.Train(input, {.hooks = {std::make_shared<StopWhenGood>(), LoggingHook(100)}});
//
// Every replica runs the hooks. What one of them requests, all do.

#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "runtime/session/session.h"
#include "runtime/train/model_spec.h"

namespace sluice {

// What a hook may see and ask for.
class TrainingRun {
 public:
  virtual const Session& session() const = 0;
  virtual const ModelSpec& model() const = 0;
  // The global step: how many have been taken, over all runs of the program.
  virtual int64_t step() const = 0;
  // Whether the last step reached or passed a multiple of `period`.
  virtual bool IsDue(int64_t period) const = 0;
  // Of the last step, averaged over the replicas. NaN before the first.
  virtual double loss() const = 0;
  // All so far, oldest first. Checkpoints keep them.
  virtual const std::vector<Scores>& evaluations() const = 0;

  // For `BeforeRun`: they add to the coming step. `Fetch` gives a position in `fetched`.
  virtual void Feed(Endpoint endpoint, Tensor tensor) = 0;
  virtual size_t Fetch(Endpoint endpoint) = 0;
  virtual const Fetched& fetched() const = 0;

  // Both take effect between steps. Training that stops still saves and evaluates.
  virtual void RequestCheckpoint() = 0;
  virtual void RequestStop(std::string reason) = 0;

  // Shows a line, if this is the chief.
  virtual void Log(const std::string& line) = 0;

 protected:
  ~TrainingRun() = default;
};

// A status that is not OK ends the training with it, and nothing more is saved.
class Hook {
 public:
  virtual ~Hook() = default;

  // The variables have been restored, or are about to be initialised.
  virtual absl::Status AfterCreateSession(TrainingRun& /*run*/) { return absl::OkStatus(); }
  virtual absl::Status BeforeRun(TrainingRun& /*run*/) { return absl::OkStatus(); }
  // Not called for a run that finds the end of the data.
  virtual absl::Status AfterRun(TrainingRun& /*run*/) { return absl::OkStatus(); }
  virtual absl::Status AfterEvaluation(TrainingRun& /*run*/, const Scores& /*scores*/) {
    return absl::OkStatus();
  }
  // After the last checkpoint; also on Ctrl-C, but not after a failure.
  virtual absl::Status End(TrainingRun& /*run*/) { return absl::OkStatus(); }
};

// Logs the loss, and the values that have these names in the graph.
std::shared_ptr<Hook> LoggingHook(int64_t every_steps, std::vector<std::string> names = {});

std::shared_ptr<Hook> CheckpointHook(int64_t every_steps);
std::shared_ptr<Hook> CheckpointHook(std::chrono::duration<double> interval);

// Fails when the loss is NaN or infinite.
std::shared_ptr<Hook> NanLossHook();

struct EarlyStoppingOptions {
  std::string score = "loss";
  bool higher_is_better = false;
  int64_t patience = 3;        // Stop after this many evaluations in a row without a new best.
  double min_improvement = 0;  // A smaller gain is no new best.
};

// For `TrainAndEvaluate`.
std::shared_ptr<Hook> EarlyStoppingHook(EarlyStoppingOptions options = {});

}  // namespace sluice
