#include <algorithm>

#include "absl/strings/str_format.h"
#include "tools/cli/commands.h"
#include "tools/cli/feeds.h"
#include "tools/cli/job.h"
#include "tools/cli/libraries.h"

namespace sluice::cli {
namespace {

// A feed's sizes come from `--shape`, else from its array, else from the model.
PlannedRun WithFeeds(const Options& options, const Graph& graph, std::vector<Feed> feeds) {
  PlannedRun run = {.feeds = std::move(feeds)};
  for (const auto& [name, shape] : options.shapes) {
    std::erase_if(run.feeds,
                  [&](const Feed& feed) { return SameTensor(graph, feed.endpoint, name); });
    Dims dims;
    for (const Dim& dim : shape.dims()) dims.push_back(dim.size());
    run.assumed.push_back({name, dims});
  }
  for (const std::string& name : options.assumed_fed) {
    const auto is_it = [&](const auto& feed) { return SameTensor(graph, feed.endpoint, name); };
    if (std::ranges::none_of(run.feeds, is_it) && std::ranges::none_of(run.assumed, is_it))
      run.assumed.push_back({name});
  }
  return run;
}

std::vector<Diagnostic> CheckLibrary(const Options& options) {
  const absl::StatusOr<CompiledModel> model = OpenLibrary(options);
  if (!model.ok()) return Diagnostics(model.status());
  GivenFeeds given = ReadFeeds(options, model->graph());
  if (!given.problems.empty()) return given.problems;
  const PlannedRun run = WithFeeds(options, model->graph(), std::move(given.feeds));
  return Diagnostics(model->Check(run.feeds, run.assumed));
}

std::vector<Diagnostic> CheckGraph(const Options& options) {
  const absl::StatusOr<Graph> graph = Load(options.model, options.load);
  if (!graph.ok()) return Diagnostics(graph.status());
  GivenFeeds given = ReadFeeds(options, *graph);
  if (!given.problems.empty()) return given.problems;

  const Goals goals = GoalsOf(options, *graph);
  PlannedRun run = WithFeeds(options, *graph, std::move(given.feeds));
  run.fetches.assign(goals.fetches.begin(), goals.fetches.end());
  run.targets = goals.targets;
  std::vector<Diagnostic> found =
      Diagnose(*graph, AfterInits(options, run), options.session.warnings);
  if (goals.empty()) std::ranges::move(Diagnostics(graph->status()), std::back_inserter(found));
  return found;
}

}  // namespace

absl::Status Check(const Options& options, const Console& console) {
  const std::vector<Diagnostic> found =
      (IsLibrary(options.model) ? CheckLibrary : CheckGraph)(options);
  if (std::ranges::count(found, Severity::kError, &Diagnostic::severity) > 0)
    return ToStatus(found);
  if (!found.empty()) console.Report(found);
  if (console.json())
    return Console::Print(absl::StrFormat("{\"errors\":0,\"warnings\":%d}\n", found.size()));
  return Console::Print(found.empty() ? "no errors\n"
                                      : absl::StrFormat("no errors, %d warning%s\n", found.size(),
                                                        found.size() == 1 ? "" : "s"));
}

}  // namespace sluice::cli
