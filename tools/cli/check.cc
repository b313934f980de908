#include <algorithm>

#include "tools/cli/commands.h"
#include "tools/cli/feeds.h"
#include "tools/cli/job.h"
#include "tools/cli/libraries.h"

namespace sluice::cli {
namespace {

// A feed's sizes come from `--shape`, else from its array, else from the model.
PlannedRun WithFeeds(const Options& options, const Graph& graph) {
  PlannedRun run = {.feeds = RequireFeeds(options, graph)};
  for (const auto& [name, shape] : options.shapes) {
    std::erase_if(run.feeds,
                  [&](const Feed& feed) { return SameTensor(graph, feed.endpoint, name); });
    run.assumed.push_back({name, shape.SizesOr(-1)});
  }
  for (const std::string& name : options.assumed_fed) {
    const auto is_it = [&](const auto& feed) { return SameTensor(graph, feed.endpoint, name); };
    if (std::ranges::none_of(run.feeds, is_it) && std::ranges::none_of(run.assumed, is_it))
      run.assumed.push_back({name});
  }
  return run;
}

std::vector<Diagnostic> CheckLibrary(const Options& options) {
  const CompiledModel model = OpenLibrary(options);
  const PlannedRun run = WithFeeds(options, model.graph());
  return Diagnostics(model.Check(run.feeds, run.assumed));
}

std::vector<Diagnostic> CheckGraph(const Options& options) {
  const Graph graph = Require(Load(options.model, options.load));
  PlannedRun run = WithFeeds(options, graph);
  const Goals goals = GoalsOf(options, graph);
  run.fetches.assign(goals.fetches.begin(), goals.fetches.end());
  run.targets = goals.targets;
  std::vector<Diagnostic> found =
      Diagnose(graph, AfterInits(options, run), options.session.warnings);
  if (goals.empty()) std::ranges::move(Diagnostics(graph.status()), std::back_inserter(found));
  return found;
}

}  // namespace

void Check(const Options& options, const Console& console) {
  const std::vector<Diagnostic> found =
      (IsLibrary(options.model) ? CheckLibrary : CheckGraph)(options);
  if (std::ranges::count(found, Severity::kError, &Diagnostic::severity) > 0) throw Error(found);
  if (!found.empty()) console.Report(found);
  const std::string warnings = found.empty() ? "" : ", " + CountOf(std::ssize(found), "warning");
  console.Print("no errors" + warnings + "\n", {{"errors", 0}, {"warnings", found.size()}});
}

}  // namespace sluice::cli
