#include "runtime/train/hooks.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/collectives/replica.h"
#include "frontend/node.h"

namespace sluice {
namespace {

absl::Status RequirePositive(double number, std::string_view what) {
  if (number > 0) return absl::OkStatus();
  return ToStatus({{.code = "invalid-argument",
                    .message = absl::StrFormat("%s must be above zero, not %g", what, number)}});
}

class Logger : public Hook {
 public:
  Logger(int64_t period, std::vector<std::string> names)
      : period_(period), names_(std::move(names)) {}

  absl::Status AfterCreateSession(TrainingRun& run) override {
    for (const std::string& name : names_) {
      if (const auto value = run.session().graph().Find(name); !value.ok()) return value.status();
    }
    return RequirePositive(static_cast<double>(period_), "the steps between logged lines");
  }

  // In every step, so that there is one plan, and no step rounds otherwise for being logged.
  absl::Status BeforeRun(TrainingRun& run) override {
    positions_.clear();
    for (const std::string& name : names_) positions_.push_back(run.Fetch(name));
    return absl::OkStatus();
  }

  absl::Status AfterRun(TrainingRun& run) override {
    if (!run.IsDue(period_)) return absl::OkStatus();
    std::string line = absl::StrFormat("step %d: loss %.4g", run.step(), run.loss());
    for (size_t i = 0; i < names_.size(); ++i) {
      const Tensor& value = run.fetched()[positions_[i]];
      absl::StrAppend(&line, ", ", names_[i], " ",
                      value.rank() == 0 ? ElementToString(value, 0) : ToString(value));
    }
    run.Log(line);
    return absl::OkStatus();
  }

 private:
  int64_t period_;
  std::vector<std::string> names_;
  std::vector<size_t> positions_;
};

class SaverBySteps : public Hook {
 public:
  explicit SaverBySteps(int64_t period) : period_(period) {}

  absl::Status AfterCreateSession(TrainingRun& run) override {
    return RequirePositive(static_cast<double>(period_), "the steps between checkpoints");
  }

  absl::Status AfterRun(TrainingRun& run) override {
    if (run.IsDue(period_)) run.RequestCheckpoint();
    return absl::OkStatus();
  }

 private:
  int64_t period_;
};

class SaverByTime : public Hook {
 public:
  explicit SaverByTime(std::chrono::duration<double> interval) : interval_(interval) {}

  absl::Status AfterCreateSession(TrainingRun& run) override {
    last_ = Clock::now();
    return RequirePositive(interval_.count(), "the seconds between checkpoints");
  }

  // By the chief's clock, or each rank would ask in turn.
  absl::Status AfterRun(TrainingRun& run) override {
    if (ThisReplica().is_chief() && Clock::now() - last_ >= interval_) {
      run.RequestCheckpoint();
      last_ = Clock::now();
    }
    return absl::OkStatus();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::chrono::duration<double> interval_;
  Clock::time_point last_;
};

class NanGuard : public Hook {
 public:
  absl::Status AfterRun(TrainingRun& run) override {
    if (std::isfinite(run.loss())) return absl::OkStatus();
    return ToStatus({Blame(
        *run.model().loss.node(),
        {.code = "non-finite-training",
         .message = absl::StrFormat("the loss is %s in step %d",
                                    std::isnan(run.loss()) ? "NaN" : "infinite", run.step()),
         .help = "this step was not saved; look for NaN in the input, lower the learning rate, or "
                 "clip the gradients with `clip_norm`"})});
  }
};

class EarlyStopper : public Hook {
 public:
  explicit EarlyStopper(EarlyStoppingOptions options) : options_(std::move(options)) {}

  absl::Status AfterCreateSession(TrainingRun& run) override {
    return RequirePositive(static_cast<double>(options_.patience), "the patience");
  }

  // It keeps nothing of its own, so a run that is resumed stops where an unbroken one would.
  absl::Status AfterEvaluation(TrainingRun& run, const Scores& scores) override {
    if (!scores.values.contains(options_.score)) {
      return ToStatus({{.code = "unknown-name",
                        .message = absl::StrFormat("cannot stop early by `%s`: the scores are %s",
                                                   options_.score, ToString(scores))}});
    }
    const Scores* best = nullptr;
    int64_t since_best = 0;
    for (const Scores& each : run.evaluations()) {
      if (!each.values.contains(options_.score)) continue;
      ++since_best;
      if (best == nullptr || IsBetter(each[options_.score], (*best)[options_.score])) {
        best = &each;
        since_best = 0;
      }
    }
    if (best != nullptr && since_best >= options_.patience) {
      run.RequestStop(absl::StrFormat("`%s` has not improved on %.4g since step %d", options_.score,
                                      (*best)[options_.score], best->step));
    }
    return absl::OkStatus();
  }

 private:
  bool IsBetter(double score, double best) const {
    if (std::isnan(best)) return !std::isnan(score);
    return (options_.higher_is_better ? score - best : best - score) > options_.min_improvement;
  }

  EarlyStoppingOptions options_;
};

}  // namespace

std::shared_ptr<Hook> LoggingHook(int64_t every_steps, std::vector<std::string> names) {
  return std::make_shared<Logger>(every_steps, std::move(names));
}

std::shared_ptr<Hook> CheckpointHook(int64_t every_steps) {
  return std::make_shared<SaverBySteps>(every_steps);
}

std::shared_ptr<Hook> CheckpointHook(std::chrono::duration<double> interval) {
  return std::make_shared<SaverByTime>(interval);
}

std::shared_ptr<Hook> NanLossHook() { return std::make_shared<NanGuard>(); }

std::shared_ptr<Hook> EarlyStoppingHook(EarlyStoppingOptions options) {
  return std::make_shared<EarlyStopper>(std::move(options));
}

}  // namespace sluice
