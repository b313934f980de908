#include "tools/cli/job.h"

#include <algorithm>

#include "core/io/checkpoint_file.h"
#include "tools/cli/feeds.h"
#include "tools/cli/libraries.h"

namespace sluice::cli {
namespace {

// A graph can start with a checkpoint's variables, but only a session has positions.
void ResumeIterators(const Options& options, const Session& session) {
  const std::optional<std::filesystem::path>& path = options.load.checkpoint;
  if (path && !Iterator::AllIn(session.graph()).empty() && IsSafetensorsCheckpoint(*path))
    Require(RestoreCheckpoint(session, *path));
}

void AddCarried(const Assignment& carry, Job& job) {
  const auto& [fetch_name, feed_name] = carry;
  const auto fetch = std::ranges::find(job.fetch_names, fetch_name);
  const auto feed = std::ranges::find_if(
      job.feeds, [&](const Feed& each) { return each.endpoint.name() == feed_name; });
  const bool is_fetched = fetch != job.fetch_names.end();
  if (job.compiled || !is_fetched || feed == job.feeds.end()) {
    const std::string lack =
        is_fetched ? "`" + feed_name + "` is not fed" : "`" + fetch_name + "` is not fetched";
    throw Error(Diagnostic{
        .code = "invalid-argument",
        .message = "cannot carry `" + fetch_name + "` to `" + feed_name +
                   "`: " + (job.compiled ? "a compiled library is run with fixed feeds" : lack),
        .help = "spell both as in `--fetch` and `--feed`, which gives the first step's value"});
  }
  job.carried.emplace_back(fetch - job.fetch_names.begin(), feed - job.feeds.begin());
  Endpoint& endpoint = job.fetches[job.carried.back().first];
  endpoint = KeptOnDevice(endpoint);
}

// With the feeds that could not be read comes all else that `status` finds wrong.
void FailOnProblems(GivenFeeds given, const absl::Status& status) {
  for (Diagnostic& other : Diagnostics(status)) {
    if (other.code != "missing-feed" || given.names_are_complete)
      given.problems.push_back(std::move(other));
  }
  FailIfAny(std::move(given.problems));
}

Job OpenCompiled(const Options& options) {
  CompiledModel model = OpenLibrary(options);
  const GivenFeeds given = ReadFeeds(options, model.graph());
  FailOnProblems(given,
                 given.problems.empty() ? model.Prepare(given.feeds) : model.Check(given.feeds));
  Job job = {.graph = model.graph(),
             .session = Session(model.graph(), {.threads = 1}),
             .fetch_names = model.fetches(),
             .compiled = model};
  for (const Assignment& carry : options.carried) AddCarried(carry, job);
  return job;
}

}  // namespace

Graph LoadSeeded(const Options& options) {
  Graph graph = Require(Load(options.model, options.load));
  if (options.seed) graph.set_seed(*options.seed);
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

Job Job::Open(const Options& options) {
  if (IsLibrary(options.model)) return OpenCompiled(options);
  const Graph graph = LoadSeeded(options);
  const Goals goals = GoalsOf(options, graph);
  if (goals.empty()) {
    throw Error(Diagnostic{.code = "nothing-to-run",
                           .message = "`" + options.model + "` declares no outputs",
                           .help = "say what to compute with `--fetch` or `--target`"});
  }
  const GivenFeeds given = ReadFeeds(options, graph);
  Job job = {.graph = graph,
             .session = Session(graph, options.session),
             .feeds = given.feeds,
             .fetches = {goals.fetches.begin(), goals.fetches.end()},
             .fetch_names = goals.fetches,
             .targets = goals.targets};

  if (!given.problems.empty())
    FailOnProblems(given, job.session.Check(job.feeds, job.fetches, job.targets));
  for (const Assignment& carry : options.carried) AddCarried(carry, job);
  ResumeIterators(options, job.session);
  for (const std::string& init : options.inits) {
    const absl::StatusOr<Fetched> done = job.session.Run(job.feeds, {}, {init});
    if (done.ok()) continue;
    // What the runs after it lack comes in the same report.
    const PlannedRun last = {.feeds = job.feeds, .fetches = job.fetches, .targets = job.targets};
    FailIfAny(Diagnose(graph, AfterInits(options, last), {.others = WarningLevel::kAllow}));
    Require(done.status());
  }
  return job;
}

Fetched Job::Step(Trace* trace) {
  if (compiled) return Require(compiled->Run());
  Fetched results = Require(session.Run(feeds, fetches, targets, {.trace = trace}));
  for (const auto& [fetch, feed] : carried) feeds[feed].tensor = results[fetch];
  return results;
}

void Job::Save(const std::string& path, const Fetched& results) const {
  if (path.ends_with(".npy")) {
    if (results.size() == 1) return Require(WriteNpy(path, results.front()));
    throw Error(Diagnostic{.code = "invalid-argument",
                           .message = "`" + path + "` can hold one array, but the run has " +
                                      std::to_string(results.size()) + " results",
                           .help = "name an .npz file instead"});
  }
  std::vector<NamedTensor> arrays;
  arrays.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) arrays.push_back({fetch_names[i], results[i]});
  Require(WriteNpz(path, arrays));
}

absl::Status SaveTrace(const std::string& path, const Trace& trace, const Console& console) {
  if (const int64_t count = trace.launches_left_out(); count > 0)
    console.Note("the trace is full, and lacks the last " + std::to_string(count) + " launches");
  return WriteFile(path, trace.ToJson());
}

}  // namespace sluice::cli
