#include "runtime/train/training_loop.h"

#include <algorithm>
#include <limits>

#include <cmath>
#include "core/collectives/collectives.h"
#include "frontend/dependencies.h"
#include "frontend/effects.h"
#include "frontend/op_def.h"
#include "ops/assignment.h"
#include "ops/mirroring.h"
#include "ops/nn/schedules.h"
#include "ops/primitives/math.h"
#include "runtime/data/host_ops.h"
#include "runtime/session/session_state.h"
#include "runtime/train/evaluator.h"
#include "runtime/train/folder_writer.h"
#include "runtime/train/lost_weights.h"
#include "runtime/train/nan_replay.h"
#include "runtime/train/signal_watch.h"

namespace sluice::train {
namespace {

void CheckOptions(const EstimatorOptions& estimator, const TrainOptions& training) {
  const auto require = [](const char* option, int64_t value, int64_t least) {
    if (value < least)
      Fail("invalid-argument", "`%s` must be at least %d, not %d", option, least, value);
  };
  require("checkpoint_every", estimator.checkpoint_every, 0);
  require("keep_checkpoints", estimator.keep_checkpoints, 1);
  require("summary_every", estimator.summary_every, 0);
  require("until_step", training.until_step.value_or(0), 0);
  require("evaluate_every", training.evaluate_every, 0);
  if (std::ranges::count(training.hooks, nullptr) > 0) Fail("invalid-argument", "a hook is null");
}

// The global step once `train` has run. If that does not count it, this does.
Value StepAfter(Effect train, const Variable& step) {
  const Dependencies needed({train.value()}, {});
  const bool is_counted = std::ranges::any_of(needed.nodes(), [&](const Node* node) {
    return node->op->role == Role::kWrite && !node->defect && node->inputs[0].node() == step.node();
  });
  const ControlDependencies after({train});
  return is_counted ? step.Read() : AssignAdd(step, 1);
}

// A step with a finite loss may still have a gradient that is not.
void RequireFiniteWeights(const Graph& graph, const CheckpointEntries& entries, int64_t step) {
  for (const Variable& variable : graph.TrainableVariables()) {
    const auto entry = entries.find(variable.name());
    if (entry == entries.end()) continue;
    const Tensor weights = IsHalf(entry->second.dtype()) ? entry->second.Cast(kF32) : entry->second;
    const auto is_finite = [](auto weight) { return std::isfinite(weight); };
    if (weights.dtype() == kF32 ? std::ranges::all_of(weights.data<float>(), is_finite)
                                : std::ranges::all_of(weights.data<double>(), is_finite)) {
      continue;
    }
    throw Error(Blame(
        *variable.node(),
        {.code = "non-finite-training",
         .message = absl::StrFormat("`%s` is not finite after step %d", variable.name(), step),
         .help = "this step was not saved; lower the learning rate, or clip the gradients with "
                 "`clip_norm`"}));
  }
}

bool HasCode(const absl::Status& status, std::string_view code) {
  return !status.ok() && Diagnostics(status).front().code == code;
}

class TrainingLoop final : public TrainingRun {
 public:
  TrainingLoop(Setting& setting, const InputFunction& input, const InputFunction* evaluation_input,
               const TrainOptions& options)
      : setting_(setting),
        team_(setting.team),
        options_(options),
        checkpoints_(setting.folder),
        model_(ModelSession::Build(setting, input, Mode::kTrain)),
        global_step_(GlobalStep(model_.graph)),
        next_step_(StepAfter(model_.spec.train, global_step_)),
        mean_loss_(AllReduceMean(Cast(model_.spec.loss, kF64))) {
    CheckModel();
    if (evaluation_input != nullptr) evaluator_.emplace(setting, *evaluation_input);
    if (setting.options.fail_on_nan) hooks_.push_back(NanLossHook());
    if (const int64_t period = setting.options.checkpoint_every; period > 0)
      hooks_.push_back(CheckpointHook(period));
    hooks_.insert(hooks_.end(), options.hooks.begin(), options.hooks.end());
  }

  Scores Run() try { return Train(); } catch (const Error& error) {
    std::vector<Diagnostic> errors = error.diagnostics();
    if (errors[0].code != "non-finite-training" || team_.size() > 1) throw;
    // The session that failed is of no more use, and makes room for the replay's.
    const auto rewind = [&] {
      is_replaying_ = true;
      Resume();
      return step_;
    };
    AddFirstNan(model_, setting_.options.session, {feeds_, step_, rewind},
                {model_.spec.loss, next_step_}, errors[0]);
    throw Error(std::move(errors));
  }

  Scores Train() {
    if (team_.is_chief()) checkpoints_.Lock(session());
    Resume();
    OpenSummaries();
    CallHooks(&Hook::AfterCreateSession);
    // A checkpoint comes before its evaluation, and so does not hold it.
    Proceed(/*evaluates=*/is_saved_ && IsEvaluationStep());
    while (!is_stopping_ && step_ < options_.until_step.value_or(step_ + 1) && TakeStep())
      Proceed(evaluator_ && IsDue(options_.evaluate_every));
    setting_.progress->Finish();
    if (!is_saved_) Save();
    if (evaluator_ && !is_interrupted_ && !IsEvaluated()) Evaluate();
    CallHooks(&Hook::End);
    Agree();
    if (is_interrupted_) {
      throw Error(Diagnostic{
          .code = "interrupted",
          .message = absl::StrFormat("a signal stopped the training; step %d is saved in `%s`",
                                     step_, setting_.folder.string()),
          .help = "run it again to go on from there"});
    }
    return evaluator_ ? evaluations_.back() : Scores{.step = step_};
  }

  const Session& session() const override { return model_.session; }
  const ModelSpec& model() const override { return model_.spec; }
  int64_t step() const override { return step_; }
  bool IsDue(int64_t period) const override {
    return period > 0 && step_ / period != step_before_ / period;
  }
  double loss() const override { return loss_; }
  const std::vector<Scores>& evaluations() const override { return evaluations_; }

  void Feed(Endpoint endpoint, Tensor tensor) override {
    feeds_.push_back({std::move(endpoint), std::move(tensor)});
  }
  size_t Fetch(Endpoint endpoint) override {
    fetches_.push_back(std::move(endpoint));
    return fetches_.size() - 1;
  }
  const Fetched& fetched() const override { return fetched_; }

  void RequestCheckpoint() override { wants_checkpoint_ = true; }
  void RequestStop(std::string reason) override { stop_reason_ = std::move(reason); }
  void Log(const std::string& line) override {
    if (!is_replaying_) setting_.progress->Log(line);
  }

 private:
  // Before the checkpoint is read, as a broken model would not fit it. Hooks may yet add feeds,
  // or initialise the iterator.
  void CheckModel() const {
    std::vector<Endpoint> fetches = {mean_loss_, next_step_};
    for (const Summary& summary : model_.spec.summaries) fetches.emplace_back(summary.value);
    std::vector<Diagnostic> mistakes = Diagnostics(session().Check(model_.feeds, fetches));
    std::erase_if(mistakes, [](const Diagnostic& mistake) {
      return mistake.code == "missing-feed" || mistake.code == "uninitialized-iterator";
    });
    FailIfAny(mistakes);
    if (team_.size() == 1 || internal::NeedsOtherReplicas(model_.spec.train.value())) return;
    throw Error(
        Blame(*model_.spec.train.value().node(),
              {.code = "invalid-argument",
               .message = "the training step has no all-reduce, so the replicas would drift apart",
               .help = "use an optimiser, or pass the gradients through `AllReduceMean`"}));
  }

  void Resume() {
    if (std::optional<CheckpointFile> file = setting_.ReadNewest()) {
      Log("resuming from " + file->path.string());
      evaluations_ = ScoresIn(file->entries);
      model_.Restore(setting_, *file, ToResume(next_step_), {});
      TypesByName types;
      for (const Variable& variable : model_.graph.Variables())
        types[variable.name()] = variable.type();
      RequireNoLostWeights(*file, types);
      is_saved_ = true;
    } else {
      if (const std::optional<WarmStart>& start = setting_.options.warm_start)
        WarmStartFrom(*start);
      CopyVariablesFromChief(session(), team_);
    }
    step_ = step_before_ = ValueOrThrow(session().Get(global_step_)).item<int64_t>();
  }

  // The model's own variables: not the optimisers', the step or the position.
  void WarmStartFrom(const WarmStart& start) {
    std::vector<Wish> wishes = ToCompute({model_.spec.loss});
    std::erase_if(wishes, [&](const Wish& wish) { return wish.variable == global_step_; });
    RestoreOptions options = start.options;
    options.positions = false;
    CheckpointFile file = ReadTogether(team_, start.checkpoint, setting_.warn);
    Log("starting from the weights in " + file.path.string());
    model_.Restore(setting_, std::move(file), wishes, options);
  }

  void OpenSummaries() {
    if (evaluator_) evaluator_->RestartSummariesAt(IsEvaluationStep() ? step_ : step_ + 1);
    if (!team_.is_chief() || setting_.options.summary_every == 0) return;
    writer_ = ValueOrThrow(SummaryWriter::Open(setting_.folder));
    ThrowIfError(writer_->RestartAt(step_));
  }

  // False at the end of any replica's data. No replica has then taken the step.
  bool TakeStep() {
    feeds_ = model_.feeds;
    fetches_ = {mean_loss_, next_step_};
    const int64_t period = setting_.options.summary_every;
    const bool summarizes = period > 0 && step_ % period == 0;
    // Every rank fetches them, as they may need an all-reduce.
    for (const Summary& summary : model_.spec.summaries) {
      if (summarizes) Fetch(summary.value);
    }
    CallHooks(&Hook::BeforeRun);
    absl::StatusOr<Fetched> result = session().Run(feeds_, fetches_, {model_.batch[0]});
    if (IsEndOfData(result.status())) collective::AnnounceEndOfData();
    if (IsEndOfData(result.status()) || HasCode(result.status(), "replica-out-of-data")) {
      EndInput(/*has_element=*/!IsEndOfData(result.status()));
      return false;
    }
    model_.Require(result.status());
    fetched_ = *std::move(result);
    loss_ = fetched_[0].item<double>();
    step_before_ = std::exchange(step_, fetched_[1].item<int64_t>());
    is_saved_ = false;
    has_stepped_ = true;
    setting_.progress->AfterStep(step_, options_.until_step, loss_);
    if (summarizes && writer_) WriteSummaries(*writer_);
    CallHooks(&Hook::AfterRun);
    return true;
  }

  // This rank may have taken an element for the step that another could not make.
  void EndInput(bool has_element) {
    const int64_t taken =
        SessionState::Of(session()).host_ops().IteratorOf(*model_.iterator.handle().node()).taken();
    if (!has_stepped_ && taken <= (has_element ? 1 : 0)) {
      Fail("empty-input", "the input to train on has %s",
           team_.size() > 1 ? "fewer elements than there are ranks" : "no elements");
    }
    setting_.progress->Finish();
    Log(absl::StrFormat("the input ended at step %d", step_));
    has_input_ended_ = true;
    is_saved_ = false;
  }

  // They are of the weights before the step.
  void WriteSummaries(const SummaryWriter& writer) const {
    ThrowIfError(writer.Scalar("loss", step_before_, loss_));
    if (const double rate = setting_.progress->steps_per_second(); rate > 0)
      ThrowIfError(writer.Scalar("steps_per_second", step_before_, rate));
    auto value = fetched_.begin() + 2;
    for (const Summary& summary : model_.spec.summaries)
      ThrowIfError(writer.Write(summary, step_before_, *value++));
  }

  // What happens between two steps.
  void Proceed(bool evaluates) {
    Agree();
    if (is_interrupted_) return;
    if ((std::exchange(wants_checkpoint_, false) || evaluates) && !is_saved_) Save();
    if (!evaluates) return;
    Evaluate();
    Agree();
  }

  // Makes the wishes of one replica those of all.
  void Agree() {
    std::array<int64_t, 3> votes = {wants_checkpoint_ ? 1 : 0, stop_reason_ ? 1 : 0,
                                    SignalWatch::HasFired() ? 1 : 0};
    team_.Sum("the hooks' requests", votes);
    wants_checkpoint_ = votes[0] > 0;
    if (votes[1] > 0 && !is_stopping_) {
      Log(absl::StrFormat("stopping at step %d: %s", step_,
                          stop_reason_.value_or("a hook of another rank asked for it")));
    }
    is_interrupted_ = votes[2] > 0;
    is_stopping_ = votes[1] > 0 || is_interrupted_;
  }

  void Save() {
    CheckpointEntries entries = JoinEntries(
        team_, EntriesOf(session(), has_input_ended_ ? Extent::kQueues : Extent::kIterators));
    if (setting_.options.fail_on_nan) RequireFiniteWeights(model_.graph, entries, step_);
    AddScores(evaluations_, entries);
    if (team_.is_chief())
      checkpoints_.Add(session(), step_, setting_.options.keep_checkpoints, std::move(entries));
    is_saved_ = true;
  }

  bool IsEvaluated() const { return has_evaluated_ && evaluations_.back().step == step_; }
  bool IsEvaluationStep() const {
    return evaluator_ && step_ > 0 && options_.evaluate_every > 0 &&
           step_ % options_.evaluate_every == 0;
  }

  void Evaluate() {
    std::optional<Scores> scores = evaluator_.value().Evaluate(
        {CheckpointPath(setting_.folder, step_), EntriesOf(session(), Extent::kVariables)});
    if (!scores) return;
    std::erase_if(evaluations_, [&](const Scores& earlier) { return earlier.step >= step_; });
    evaluations_.push_back(*scores);
    has_evaluated_ = true;
    for (const auto& hook : hooks_) ThrowIfError(hook->AfterEvaluation(*this, *scores));
  }

  void CallHooks(absl::Status (Hook::*method)(TrainingRun&)) {
    for (const auto& hook : hooks_) ThrowIfError(((*hook).*method)(*this));
  }

  Setting& setting_;
  const Team& team_;
  const TrainOptions& options_;
  FolderWriter checkpoints_;
  ModelSession model_;
  Variable global_step_;
  Value next_step_;
  Value mean_loss_;
  std::optional<Evaluator> evaluator_;
  std::vector<std::shared_ptr<Hook>> hooks_;
  std::optional<SummaryWriter> writer_;

  std::vector<sluice::Feed> feeds_;
  std::vector<Endpoint> fetches_;  // The loss, the step, any summaries, then the hooks'.
  Fetched fetched_;
  int64_t step_ = 0;
  int64_t step_before_ = 0;
  double loss_ = std::numeric_limits<double>::quiet_NaN();
  std::vector<Scores> evaluations_;

  std::optional<std::string> stop_reason_;
  bool wants_checkpoint_ = false;
  bool is_stopping_ = false;
  bool is_interrupted_ = false;
  bool is_saved_ = false;  // Whether the newest checkpoint has the present state.
  bool has_input_ended_ = false;
  bool is_replaying_ = false;
  bool has_stepped_ = false;
  bool has_evaluated_ = false;
};

}  // namespace

Scores RunTrainingLoop(Setting& setting, const InputFunction& input,
                       const InputFunction* evaluation_input, const TrainOptions& options) {
  CheckOptions(setting.options, options);
  TrainingLoop loop(setting, input, evaluation_input, options);
  const SignalWatch signals;
  return loop.Run();
}

}  // namespace sluice::train
