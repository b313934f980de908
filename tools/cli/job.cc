#include "tools/cli/job.h"

#include <algorithm>

#include "core/io/checkpoint_file.h"
#include "tools/cli/feeds.h"
#include "tools/cli/libraries.h"

namespace sluice::cli {
namespace {

// A graph can start with a checkpoint's variables, but only a session has positions.
absl::Status ResumeIterators(const Options& options, const Session& session) {
  const std::optional<std::filesystem::path>& path = options.load.checkpoint;
  if (!path || Iterator::AllIn(session.graph()).empty() || !IsSafetensorsCheckpoint(*path))
    return absl::OkStatus();
  return RestoreCheckpoint(session, *path).status();
}

absl::Status AddCarried(const Assignment& carry, Job& job) {
  const auto& [fetch_name, feed_name] = carry;
  const auto fetch = std::ranges::find(job.fetch_names, fetch_name);
  const auto feed = std::ranges::find_if(
      job.feeds, [&](const Feed& each) { return each.endpoint.name() == feed_name; });
  const bool is_fetched = fetch != job.fetch_names.end();
  if (job.compiled || !is_fetched || feed == job.feeds.end()) {
    const std::string lack =
        is_fetched ? "`" + feed_name + "` is not fed" : "`" + fetch_name + "` is not fetched";
    return ToStatus(
        {{.code = "invalid-argument",
          .message = "cannot carry `" + fetch_name + "` to `" + feed_name +
                     "`: " + (job.compiled ? "a compiled library is run with fixed feeds" : lack),
          .help = "spell both as in `--fetch` and `--feed`, which gives the first step's value"}});
  }
  job.carried.emplace_back(fetch - job.fetch_names.begin(), feed - job.feeds.begin());
  Endpoint& endpoint = job.fetches[job.carried.back().first];
  endpoint = KeptOnDevice(endpoint);
  return absl::OkStatus();
}

absl::StatusOr<Job> OpenCompiled(const Options& options) {
  absl::StatusOr<CompiledModel> model = OpenLibrary(options);
  if (!model.ok()) return model.status();
  GivenFeeds given = ReadFeeds(options, model->graph());
  const absl::Status status =
      given.problems.empty() ? model->Prepare(given.feeds) : model->Check(given.feeds);
  for (Diagnostic& other : Diagnostics(status)) {
    if (other.code != "missing-feed" || given.names_are_complete)
      given.problems.push_back(std::move(other));
  }
  if (!given.problems.empty()) return ToStatus(given.problems);
  Job job = {.graph = model->graph(),
             .session = Session(model->graph(), {.threads = 1}),
             .fetch_names = model->fetches(),
             .compiled = *model};
  if (!options.carried.empty()) return AddCarried(options.carried.front(), job);
  return job;
}

}  // namespace

absl::StatusOr<Graph> LoadSeeded(const Options& options) {
  absl::StatusOr<Graph> graph = Load(options.model, options.load);
  if (graph.ok() && options.seed) graph->set_seed(*options.seed);
  return graph;
}

Goals GoalsOf(const Options& options, const Graph& graph) {
  Goals goals = {.targets = {options.targets.begin(), options.targets.end()}};
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(goals.fetches, name) == 0) goals.fetches.push_back(name);
  };
  std::ranges::for_each(options.fetches, add);
  if (!goals.empty()) return goals;
  for (const GraphSummary::Port& output : Summarize(graph).outputs) add(output.name);
  if (const Signature* signature = graph.signature())
    goals.targets.assign(signature->targets.begin(), signature->targets.end());
  return goals;
}

std::vector<PlannedRun> AfterInits(const Options& options, const PlannedRun& last) {
  std::vector<PlannedRun> runs;
  for (const std::string& init : options.inits)
    runs.push_back({.feeds = last.feeds, .assumed = last.assumed, .targets = {init}});
  runs.push_back(last);
  return runs;
}

absl::StatusOr<Job> Job::Open(const Options& options) {
  if (IsLibrary(options.model)) return OpenCompiled(options);
  const absl::StatusOr<Graph> graph = LoadSeeded(options);
  if (!graph.ok()) return graph.status();
  const Goals goals = GoalsOf(options, *graph);
  if (goals.empty()) {
    return ToStatus({{.code = "nothing-to-run",
                      .message = "`" + options.model + "` declares no outputs",
                      .help = "say what to compute with `--fetch` or `--target`"}});
  }
  GivenFeeds given = ReadFeeds(options, *graph);
  Job job = {.graph = *graph,
             .session = Session(*graph, options.session),
             .feeds = std::move(given.feeds),
             .fetches = {goals.fetches.begin(), goals.fetches.end()},
             .fetch_names = goals.fetches,
             .targets = goals.targets};

  if (!given.problems.empty()) {
    for (Diagnostic& other : Diagnostics(job.session.Check(job.feeds, job.fetches, job.targets))) {
      if (other.code == "missing-feed" && !given.names_are_complete) continue;
      given.problems.push_back(std::move(other));
    }
    return ToStatus(given.problems);
  }
  for (const Assignment& carry : options.carried) {
    if (absl::Status added = AddCarried(carry, job); !added.ok()) return added;
  }
  if (absl::Status resumed = ResumeIterators(options, job.session); !resumed.ok()) return resumed;
  for (const std::string& init : options.inits) {
    const absl::StatusOr<Fetched> done = job.session.Run(job.feeds, {}, {init});
    if (done.ok()) continue;
    // What the runs after it lack comes in the same report.
    const absl::Status foreseen = ToStatus(Diagnose(
        *graph,
        AfterInits(options, {.feeds = job.feeds, .fetches = job.fetches, .targets = job.targets}),
        {.others = WarningLevel::kAllow}));
    return foreseen.ok() ? done.status() : foreseen;
  }
  return job;
}

absl::StatusOr<Fetched> Job::Step(Trace* trace) {
  if (compiled) return compiled->Run();
  absl::StatusOr<Fetched> results = session.Run(feeds, fetches, targets, {.trace = trace});
  if (!results.ok()) return results;
  for (const auto& [fetch, feed] : carried) feeds[feed].tensor = (*results)[fetch];
  return results;
}

absl::Status Job::Save(const std::string& path, const Fetched& results) const {
  if (path.ends_with(".npy")) {
    if (results.size() == 1) return WriteNpy(path, results.front());
    return ToStatus({{.code = "invalid-argument",
                      .message = "`" + path + "` can hold one array, but the run has " +
                                 std::to_string(results.size()) + " results",
                      .help = "name an .npz file instead"}});
  }
  std::vector<NamedTensor> arrays;
  arrays.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) arrays.push_back({fetch_names[i], results[i]});
  return WriteNpz(path, arrays);
}

absl::Status SaveTrace(const std::string& path, const Trace& trace, const Console& console) {
  if (const int64_t count = trace.launches_left_out(); count > 0)
    console.Note("the trace is full, and lacks the last " + std::to_string(count) + " launches");
  return WriteFile(path, trace.ToJson());
}

}  // namespace sluice::cli
