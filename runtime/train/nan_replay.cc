#include "runtime/train/nan_replay.h"

#include "ops/data/queue.h"

namespace sluice::train {
namespace {

constexpr std::chrono::seconds kPatience(60);

std::optional<Diagnostic> FindFirstNan(ModelSession& model, SessionOptions options,
                                       const FailedTraining& training,
                                       const std::vector<Endpoint>& fetches) try {
  if (!Queue::AllIn(model.graph).empty()) return {};  // No thread would fill them.
  options.check_numerics = true;
  options.print = [](std::string_view) {};
  options.warnings = {.others = WarningLevel::kAllow};
  model.session = Session(model.graph, std::move(options));
  const RunOptions in_time = {.deadline = std::chrono::steady_clock::now() + kPatience};
  for (int64_t step = training.rewind(); step <= training.step;) {
    const absl::StatusOr<Fetched> fetched =
        model.session.Run(training.feeds, fetches, {model.batch[0]}, in_time);
    if (fetched.ok()) {
      step = fetched->back().item<int64_t>();
      continue;
    }
    std::vector<Diagnostic> found = Diagnostics(fetched.status());
    if (found[0].code != "non-finite") break;
    found[0].notes.push_back(absl::StrFormat("the first arose in step %d", step + 1));
    return found[0];
  }
  return {};
} catch (const Error&) {
  return {};
}

}  // namespace

void AddFirstNan(ModelSession& model, const SessionOptions& options, const FailedTraining& training,
                 const std::vector<Endpoint>& fetches, Diagnostic& failure) {
  std::optional<Diagnostic> origin = FindFirstNan(model, options, training, fetches);
  if (!origin) {
    failure.notes.emplace_back(
        "with `session.check_numerics`, the error says where the first NaN arose");
    return;
  }
  origin->code = failure.code;
  origin->message = failure.message + ": " + origin->message;
  origin->help = failure.help;
  failure = *std::move(origin);
}

}  // namespace sluice::train
