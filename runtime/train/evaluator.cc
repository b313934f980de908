#include "runtime/train/evaluator.h"

#include <limits>

#include "absl/strings/str_join.h"
#include "core/elements.h"
#include "frontend/node.h"
#include "frontend/op_def.h"
#include "ops/array.h"
#include "runtime/train/pipeline_facts.h"
#include "runtime/train/signal_watch.h"

namespace sluice {

double Scores::operator[](const std::string& name) const {
  const auto value = values.find(name);
  return value != values.end() ? value->second : std::numeric_limits<double>::quiet_NaN();
}

std::string ToString(const Scores& scores) {
  return absl::StrJoin(scores.values, ", ", [](std::string* text, const auto& score) {
    absl::StrAppendFormat(text, "%s %#.4g", Printable(score.first), score.second);
  });
}

namespace train {
namespace {

constexpr std::string_view kScoresPrefix = "sluice:scores:";

// The library's metrics keep sums, which replicas can add up.
Variable TotalsOf(const std::string& name, const Metric& metric) {
  const Node& reset = *metric.reset.value().node();
  if (reset.op->role == Role::kWrite) {
    const Variable totals(reset.inputs[0].node());
    if (IsMetricTotals(totals)) return totals;
  }
  throw Error(Blame(reset, {.code = "invalid-argument",
                            .message = "the metric `" + name + "` cannot be summed over replicas",
                            .help = "build it on `StreamingMean` or another of Sluice's metrics"}));
}

double AsNumber(const Tensor& tensor, const std::string& name) {
  if (tensor.size() != 1)
    Fail("shape-mismatch", "`%s` must be one number, but is %s", name, ToString(tensor.type()));
  return Elements<double>(tensor)[0];
}

}  // namespace

Evaluator::Evaluator(Setting& setting, const InputFunction& input)
    : setting_(setting),
      model_(ModelSession::Build(setting, input, Mode::kEvaluate)),
      per_batch_({model_.spec.loss, ShapeOf(model_.batch[0])}),
      is_writing_(setting.team.is_chief() && setting.options.summary_every > 0) {
  for (const auto& [name, metric] : model_.spec.metrics) per_batch_.push_back(metric.update);
  ThrowIfError(model_.session.Check(model_.feeds,
                                    std::vector<Endpoint>(per_batch_.begin(), per_batch_.end()),
                                    {model_.iterator.initializer()}));
  RequireEnd(model_.iterator, "evaluate on");
  wishes_ = model_.VariablesFor(per_batch_);
  std::vector<Variable> own_state;
  for (const auto& [variable, is_optional] : wishes_) {
    if (is_optional) own_state.push_back(variable);
  }
  at_start_ = TakeSnapshot(model_.session, own_state, {model_.iterator});
  if (setting.team.size() == 1) return;
  for (const auto& [name, metric] : model_.spec.metrics) {
    const Variable totals = TotalsOf(name, metric);
    if (std::ranges::count(totals_, totals) == 0) totals_.push_back(totals);
  }
}

std::optional<Scores> Evaluator::Evaluate(CheckpointFile weights) {
  Scores scores;
  if (const auto step = weights.entries.find("global_step"); step != weights.entries.end())
    scores.step = static_cast<int64_t>(AsNumber(step->second, step->first));
  ApplySnapshot(model_.session, at_start_);
  model_.Restore(setting_, std::move(weights), wishes_, {.positions = false});
  std::vector<Endpoint> resets;
  std::vector<Endpoint> values;
  for (const auto& [name, metric] : model_.spec.metrics) {
    resets.emplace_back(metric.reset);
    values.emplace_back(metric.value);
  }
  if (!resets.empty()) ThrowIfError(model_.session.Run({}, {}, resets).status());

  std::array<double, 3> sums = {};
  auto& [loss, rows, interruptions] = sums;
  while (!SignalWatch::HasFired()) {
    const std::optional<Fetched> fetched = model_.RunOnNextBatch(per_batch_);
    if (!fetched) break;
    const std::vector<double> shape = Elements<double>((*fetched)[1]);
    const double count = shape.empty() ? 1 : shape[0];
    loss += AsNumber((*fetched)[0], "loss") * count;
    rows += count;
  }
  interruptions = SignalWatch::HasFired() ? 1 : 0;
  setting_.team.Sum("the loss of an evaluation", sums);
  if (interruptions > 0) return std::nullopt;
  if (rows == 0) Fail("empty-input", "the input to evaluate on has no elements");
  scores.values["loss"] = loss / rows;

  SumMetricsOverTeam();
  if (!values.empty()) {
    const Fetched fetched = ValueOrThrow(model_.session.Run({}, values));
    auto value = fetched.begin();
    for (const auto& [name, metric] : model_.spec.metrics)
      scores.values[name] = AsNumber(*value++, name);
  }
  setting_.progress->Log(absl::StrFormat("evaluated step %d: %s", scores.step, ToString(scores)));
  for (const auto& score : scores.values) {
    WriteSummaries([&](const SummaryWriter& writer) {
      return writer.Scalar(score.first, scores.step, score.second);
    });
  }
  return scores;
}

void Evaluator::RestartSummariesAt(int64_t step) {
  WriteSummaries([&](const SummaryWriter& writer) { return writer.RestartAt(step); });
}

void Evaluator::SumMetricsOverTeam() const {
  for (const Variable& variable : totals_) {
    Tensor totals = ValueOrThrow(model_.session.Get(variable));
    setting_.team.Sum(variable.name(), totals.mutable_data<double>());
    ThrowIfError(model_.session.Set(variable, totals));
  }
}

// A folder that cannot be written can still be evaluated.
void Evaluator::WriteSummaries(const std::function<absl::Status(const SummaryWriter&)>& write) {
  if (!is_writing_) return;
  try {
    if (!writer_) writer_ = ValueOrThrow(SummaryWriter::Open(setting_.folder / "eval"));
    ThrowIfError(write(*writer_));
  } catch (const Error& error) {
    Diagnostic warning = error.diagnostics().front();
    warning.severity = Severity::kWarning;
    warning.help = "TensorBoard will not show these evaluations";
    setting_.warn(warning);
    is_writing_ = false;
  }
}

void AddScores(const std::vector<Scores>& evaluations, CheckpointEntries& entries) {
  std::map<std::string, std::vector<double>> rows;
  for (const Scores& scores : evaluations) {
    for (const auto& [name, value] : scores.values)
      rows[name].insert(rows[name].end(), {static_cast<double>(scores.step), value});
  }
  for (const auto& [name, pairs] : rows)
    entries[std::string(kScoresPrefix) + name] = Tensor::Of({std::ssize(pairs) / 2, 2}, pairs);
}

std::vector<Scores> ScoresIn(const CheckpointEntries& entries) {
  std::map<int64_t, std::map<std::string, double>> by_step;
  for (const auto& [key, pairs] : entries) {
    if (!key.starts_with(kScoresPrefix) || pairs.dtype() != kF64) continue;
    const std::vector<int64_t> steps = Elements<int64_t>(pairs);
    for (int64_t i = 0; i + 1 < pairs.size(); i += 2)
      by_step[steps[i]][key.substr(kScoresPrefix.size())] = pairs.data<double>()[i + 1];
  }
  std::vector<Scores> evaluations;
  for (const auto& [step, values] : by_step) evaluations.push_back({step, values});
  return evaluations;
}

}  // namespace train
}  // namespace sluice
