#include "runtime/train/model_session.h"

#include "core/diagnostics/given_site.h"
#include "frontend/node_store.h"
#include "ops/mirroring.h"
#include "runtime/warnings/warning_log.h"

namespace sluice::train {
namespace {

void RequireGiven(Value value, const Graph& graph, const char* field, const char* mode) {
  if (value.node() == nullptr)
    Fail("empty-value", "the model function gave no `%s` for `Mode::%s`", field, mode);
  NodeStore::Of(graph).CheckUsable(value);
}

void CheckSpec(const ModelSpec& spec, const Graph& graph, Mode mode) {
  if (mode == Mode::kPredict) {
    if (spec.predictions.empty()) RequireGiven({}, graph, "predictions", "kPredict");
    for (const auto& [name, value] : spec.predictions)
      RequireGiven(value, graph, "predictions", "kPredict");
    return;
  }
  RequireGiven(spec.loss, graph, "loss", mode == Mode::kTrain ? "kTrain" : "kEvaluate");
  if (spec.loss.dtype() != DType::kUnknown &&
      !(IsFloat(spec.loss.dtype()) && spec.loss.shape().Admits({}))) {
    throw Error(Blame(*spec.loss.node(), {.code = "shape-mismatch",
                                          .message = "the loss must be a float scalar, but is " +
                                                     ToString(spec.loss.type()),
                                          .help = "reduce it with `Mean`"}));
  }
  if (mode == Mode::kTrain) return RequireGiven(spec.train.value(), graph, "train", "kTrain");
  for (const auto& [name, metric] : spec.metrics) {
    if (name == "loss") Fail("duplicate-name", "a metric cannot be called `loss`");
    for (const Value value : {metric.value, metric.update, metric.reset.value()})
      RequireGiven(value, graph, "metrics", "kEvaluate");
  }
}

Warn WarnAbove(const std::shared_ptr<Progress>& progress, WarningOptions warnings) {
  if (!warnings.report) {
    warnings.report = [progress](const Diagnostic& raised) {
      const std::string text = ToText({raised});
      progress->Log(std::string_view(text).substr(0, text.size() - 1));
    };
  }
  return [warnings](const Diagnostic& warning) { WarningLog(warnings).Raise({warning}); };
}

}  // namespace

Setting::Setting(const ModelFunction& model, const std::filesystem::path& folder,
                 const EstimatorOptions& options, const Team& team)
    : model(model),
      folder(folder),
      options(options),
      team(team),
      progress(std::make_shared<Progress>(team.is_chief() ? options.log : [](std::string_view) {})),
      warn(WarnAbove(progress, options.session.warnings)) {
  if (folder.empty()) Fail("invalid-argument", "an estimator needs a folder for its model");
}

std::optional<CheckpointFile> Setting::ReadNewest() {
  int64_t count = team.is_chief() ? std::ssize(CheckpointsIn(folder)) : 0;
  team.Sum("the number of checkpoints", std::span(&count, 1));
  if (count == 0) return std::nullopt;
  return ReadTogether(team, folder, warn);
}

ModelSession ModelSession::Build(Setting& setting, const InputFunction& input, Mode mode) {
  if (!setting.model || !input)
    Fail("invalid-argument", "the model or the input function is empty");
  const Team& team = setting.team;
  Graph graph;
  graph.set_seed(setting.options.seed);
  Dataset dataset = input(graph);
  if (dataset.handle().node() == nullptr) Fail("empty-value", "the input function gave no dataset");
  NodeStore::Of(graph).CheckUsable(dataset.handle());
  const DefinitionSite users_site = dataset.handle().node()->site;
  if (team.size() > 1 && setting.options.shard_input && mode != Mode::kPredict)
    dataset = dataset.Shard(int64_t{team.size()}, int64_t{team.rank()});
  std::optional<GivenSite> at_users_dataset(users_site);
  const Iterator iterator(dataset);
  const Features batch = iterator.Next();
  at_users_dataset.reset();

  // Only now, so that each replica's pipeline makes the same batches to choose from.
  if (mode == Mode::kTrain) MirrorAcrossReplicas(graph);
  ModelSpec spec = setting.model(batch, mode);
  CheckSpec(spec, graph, mode);
  std::vector<Feed> feeds;
  if (NodeStore::Of(graph).Find("training") != nullptr)
    feeds.push_back({graph.TrainingPhase(), mode == Mode::kTrain});

  SessionOptions options = setting.options.session;
  if (team.size() > 1 && options.threads <= 0) options.threads = team.FairThreads();
  return {graph, iterator, batch, std::move(spec), std::move(feeds), Session(graph, options)};
}

void ModelSession::Restore(Setting& setting, CheckpointFile file, const std::vector<Wish>& wishes,
                           const RestoreOptions& options) const {
  RestoreEntries(session, setting.team, std::move(file), wishes, options, setting.warn);
}

std::vector<Wish> ModelSession::VariablesFor(std::vector<Value> results) const {
  results.push_back(iterator.initializer().value());
  return ToCompute(results);
}

std::optional<Fetched> ModelSession::RunOnNextBatch(const std::vector<Value>& fetches) const {
  // As a target, the batch is taken even if nothing uses it.
  absl::StatusOr<Fetched> fetched =
      session.Run(feeds, std::vector<Endpoint>(fetches.begin(), fetches.end()), {batch[0]});
  if (IsEndOfData(fetched.status())) return std::nullopt;
  Require(fetched.status());
  return *std::move(fetched);
}

void ModelSession::Require(const absl::Status& status) const {
  std::vector<Diagnostic> errors = Diagnostics(status);
  for (Diagnostic& error : errors) {
    if (error.code != "uninitialized-iterator" || error.subjects[0].node != iterator.name())
      continue;
    error.message = "the estimator cannot initialise the iterator that it made for this dataset";
    error.subjects[0].summary = "the estimator's iterator";
    error.subjects[0].label = "the input function returned this";
    error.help =
        "an estimator feeds nothing: bind the feeds with `Dataset::WithFeeds`, or make the dataset "
        "from tensors";
  }
  FailIfAny(std::move(errors));
}

}  // namespace sluice::train
