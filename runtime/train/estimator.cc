#include "runtime/train/estimator.h"

#include <algorithm>

#include "runtime/train/evaluator.h"
#include "runtime/train/pipeline_facts.h"
#include "runtime/train/training_loop.h"

namespace sluice {
namespace {

using train::Setting;
using train::Team;

template <typename Body>
auto WithAllReplicas(const ModelFunction& model, const std::filesystem::path& folder,
                     const EstimatorOptions& options, const Body& body)
    -> absl::StatusOr<std::invoke_result_t<Body, Setting&>> {
  const Team team = Team::OfAllReplicas();
  std::invoke_result_t<Body, Setting&> result = {};
  absl::Status status = team.InStep([&] {
    Setting setting(model, folder, options, team);
    result = body(setting);
  });
  if (!status.ok()) return status;
  return result;
}

CheckpointFile TrainedWeights(Setting& setting) {
  if (std::optional<CheckpointFile> file = setting.ReadNewest()) return *std::move(file);
  throw Error(Diagnostic{.code = "no-checkpoint",
                         .message = "`" + setting.folder.string() + "` has no checkpoint",
                         .help = "train the model first"});
}

// Gives the number of batches.
int64_t PredictEach(Setting& setting, const InputFunction& input, bool must_end,
                    const std::function<absl::Status(const Predictions&)>& consume) {
  const auto model = train::ModelSession::Build(setting, input, Mode::kPredict);
  std::vector<Value> values;
  for (const auto& [name, value] : model.spec.predictions) values.push_back(value);
  model.Require(
      model.session.Check(model.feeds, std::vector<Endpoint>(values.begin(), values.end())));
  if (must_end) train::RequireEnd(model.iterator, "predict from");
  model.Restore(setting, TrainedWeights(setting), model.VariablesFor(values), {.positions = false});
  for (int64_t batches = 0;; ++batches) {
    const std::optional<Fetched> fetched = model.RunOnNextBatch(values);
    if (!fetched) return batches;
    Predictions predictions;
    auto tensor = fetched->begin();
    for (const auto& [name, value] : model.spec.predictions) predictions[name] = *tensor++;
    train::ThrowIfError(consume(predictions));
  }
}

// Scalars count as one row each.
Tensor Join(const std::string& name, const std::vector<Tensor>& batches) {
  const auto row_of = [](const Tensor& batch) {
    return Dims(batch.dims().begin() + std::min(batch.rank(), 1), batch.dims().end());
  };
  Dims dims = row_of(batches[0]);
  int64_t rows = 0;
  for (const Tensor& batch : batches) {
    if (row_of(batch) != dims) {
      throw Error(Diagnostic{
          .code = "shape-mismatch",
          .message = absl::StrFormat("the prediction `%s` is %s for one batch and %s for another",
                                     name, ToString(batches[0].type()), ToString(batch.type())),
          .help = "take them a batch at a time, with the other form of `Predict`"});
    }
    rows += batch.rank() > 0 ? batch.dims()[0] : 1;
  }
  dims.insert(dims.begin(), rows);
  Tensor joined = Tensor::Uninitialized(batches[0].dtype(), dims);
  auto out = joined.mutable_bytes().begin();
  for (const Tensor& batch : batches) out = std::ranges::copy(batch.bytes(), out).out;
  return joined;
}

}  // namespace

absl::StatusOr<int64_t> Estimator::Train(const InputFunction& input,
                                         const TrainOptions& options) const {
  return WithAllReplicas(model_, folder_, options_, [&](Setting& setting) {
    return train::RunTrainingLoop(setting, input, nullptr, options).step;
  });
}

absl::StatusOr<Scores> Estimator::Evaluate(const InputFunction& input) const {
  return WithAllReplicas(model_, folder_, options_, [&](Setting& setting) {
    train::Evaluator evaluator(setting, input);
    std::optional<Scores> scores = evaluator.Evaluate(TrainedWeights(setting));
    if (!scores) Fail("interrupted", "the evaluation was interrupted");
    return *std::move(scores);
  });
}

absl::StatusOr<Scores> Estimator::TrainAndEvaluate(const InputFunction& train_input,
                                                   const InputFunction& evaluation_input,
                                                   const TrainOptions& options) const {
  return WithAllReplicas(model_, folder_, options_, [&](Setting& setting) {
    return train::RunTrainingLoop(setting, train_input, &evaluation_input, options);
  });
}

absl::StatusOr<Predictions> Estimator::Predict(const InputFunction& input) const {
  return WithAllReplicas(model_, folder_, options_, [&](Setting& setting) {
    std::map<std::string, std::vector<Tensor>> batches;
    const auto keep = [&](const Predictions& predictions) {
      for (const auto& [name, tensor] : predictions) batches[name].push_back(tensor);
      return absl::OkStatus();
    };
    if (PredictEach(setting, input, /*must_end=*/true, keep) == 0)
      Fail("empty-input", "the input to predict from has no elements");
    Predictions joined;
    for (const auto& [name, tensors] : batches) joined[name] = Join(name, tensors);
    return joined;
  });
}

absl::Status Estimator::Predict(
    const InputFunction& input,
    const std::function<absl::Status(const Predictions&)>& consume) const {
  const auto body = [&](Setting& setting) {
    return PredictEach(setting, input, /*must_end=*/false, consume);
  };
  return WithAllReplicas(model_, folder_, options_, body).status();
}

}  // namespace sluice
