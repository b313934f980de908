#include "tools/cli/job.h"

#include <algorithm>

#include "core/io/checkpoint_file.h"
#include "tools/cli/feeds.h"

namespace sluice::cli {
namespace {

// Without repeats, as each name is a key of the output.
std::vector<std::string> FetchNames(const Options& options, const Graph& graph) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  };
  for (const std::string& name : options.fetches) add(name);
  if (options.fetches.empty() && options.targets.empty()) {
    for (const GraphSummary::Port& output : Summarize(graph).outputs) add(output.name);
  }
  return names;
}

// A graph can start with a checkpoint's variables, but only a session has positions.
absl::Status ResumeIterators(const Options& options, const Session& session) {
  const std::optional<std::filesystem::path>& path = options.load.checkpoint;
  if (!path || Iterator::AllIn(session.graph()).empty() || !IsSafetensorsCheckpoint(*path))
    return absl::OkStatus();
  return RestoreCheckpoint(session, *path).status();
}

}  // namespace

absl::StatusOr<Job> Job::Open(const Options& options) {
  const absl::StatusOr<Graph> graph = Load(options.model, options.load);
  if (!graph.ok()) return graph.status();
  const std::vector<std::string> names = FetchNames(options, *graph);
  if (names.empty() && options.targets.empty()) {
    return ToStatus({{.code = "nothing-to-run",
                      .message = "`" + options.model + "` declares no outputs",
                      .help = "say what to compute with `--fetch` or `--target`"}});
  }
  GivenFeeds given = ReadFeeds(options, *graph);
  Job job = {.graph = *graph,
             .session = Session(*graph, options.session),
             .feeds = std::move(given.feeds),
             .fetches = {names.begin(), names.end()},
             .fetch_names = names,
             .targets = {options.targets.begin(), options.targets.end()}};

  if (!given.problems.empty()) {
    for (Diagnostic& other : Diagnostics(job.session.Check(job.feeds, job.fetches, job.targets))) {
      if (other.code == "missing-feed" && !given.names_are_complete) continue;
      given.problems.push_back(std::move(other));
    }
    return ToStatus(given.problems);
  }
  if (const absl::Status resumed = ResumeIterators(options, job.session); !resumed.ok())
    return resumed;
  for (const std::string& init : options.inits) {
    const absl::StatusOr<Fetched> done = job.session.Run(job.feeds, {}, {init});
    if (!done.ok()) return done.status();
  }
  return job;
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

}  // namespace sluice::cli
