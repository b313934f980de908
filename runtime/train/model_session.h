#pragma once

#include "runtime/train/estimator.h"
#include "runtime/train/progress.h"
#include "runtime/train/session_entries.h"

namespace sluice::train {

// What one call of an `Estimator` works with.
class Setting {
 public:
  Setting(const ModelFunction& model, const std::filesystem::path& folder,
          const EstimatorOptions& options, const Team& team);

  // The folder's newest checkpoint, if it has any.
  std::optional<CheckpointFile> ReadNewest();

  const ModelFunction& model;
  const std::filesystem::path& folder;
  const EstimatorOptions& options;
  const Team& team;
  const std::shared_ptr<Progress> progress;  // Silent, except in the chief.
  const Warn warn;                           // A copy may outlive the setting.
};

// The model on one input, in one mode. Its methods throw `Error`.
struct ModelSession {
  static ModelSession Build(Setting& setting, const InputFunction& input, Mode mode);

  void Restore(Setting& setting, CheckpointFile file, const std::vector<Wish>& wishes,
               const RestoreOptions& options) const;
  // Those that `results` or the input need.
  std::vector<Wish> VariablesFor(std::vector<Value> results) const;
  // Nothing at the end of the data.
  std::optional<Fetched> RunOnNextBatch(const std::vector<Value>& fetches) const;
  // Throws what a run failed with, in words that suit an estimator's user.
  void Require(const absl::Status& status) const;

  Graph graph;
  Iterator iterator;
  Features batch;
  ModelSpec spec;
  std::vector<Feed> feeds;  // The training phase, if the model has one.

  Session session;
};

}  // namespace sluice::train
