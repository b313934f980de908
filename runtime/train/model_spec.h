// What an `Estimator` is told of a model and its input, and what it finds out.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ops/data/dataset.h"
#include "ops/nn/metrics.h"
#include "runtime/train/summaries.h"

namespace sluice {

enum class Mode : uint8_t { kTrain, kEvaluate, kPredict };

// What a mode does not use is never run, and may be left out.
struct ModelSpec {
  std::map<std::string, Value> predictions;  // To predict. Their first axis is the batch.
  Value loss;                                // To train and evaluate: a mean over the batch.
  std::map<std::string, Metric> metrics;     // To evaluate.
  Effect train;                              // To train: one step.
  std::vector<Summary> summaries;            // Written while training.
};

// Each is called on a new graph whenever one is needed. A variable is known by its name, so a model
// should apply its layers in the same order in every mode. The training phase is fed for it.
using ModelFunction = std::function<ModelSpec(const Features& batch, Mode mode)>;
using InputFunction = std::function<Dataset(Graph& graph)>;

// The outcome of an evaluation.
struct Scores {
  int64_t step = 0;                      // Of the weights that were evaluated.
  std::map<std::string, double> values;  // "loss", and each metric.

  // NaN if there is none of that name.
  double operator[](const std::string& name) const;
};

// "accuracy 0.9012, loss 0.2781".
std::string ToString(const Scores& scores);

using Predictions = std::map<std::string, Tensor>;

}  // namespace sluice
