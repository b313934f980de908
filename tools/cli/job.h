#pragma once

#include <string>
#include <vector>

#include "api/compiled_model.h"
#include "sluice/sluice.h"
#include "tools/cli/commands.h"

namespace sluice::cli {

// The model, with the seed of `--seed`.
Graph LoadSeeded(const Options& options);

// What a command line asks for: its fetches and targets, or else the model's own.
struct Goals {
  std::vector<std::string> fetches;  // Without repeats, as each name is a key of the output.
  std::vector<Endpoint> targets;

  bool empty() const { return fetches.empty() && targets.empty(); }
};
Goals GoalsOf(const Options& options, const Graph& graph);

// A run for each `--init`, with the feeds of `last`, and then that.
std::vector<PlannedRun> AfterInits(const Options& options, const PlannedRun& last);

// What the commands share: the model, loaded, with its feeds read and its `--init` ops run.
struct Job {
  Graph graph;
  Session session;
  std::vector<Feed> feeds;  // All by name.
  std::vector<Endpoint> fetches;
  std::vector<std::string> fetch_names;  // As the user spelt them.
  std::vector<Endpoint> targets;
  std::optional<CompiledModel> compiled;           // For a library, whose graph is a stand-in.
  std::vector<std::pair<size_t, size_t>> carried;  // Positions among the fetches and the feeds.

  static Job Open(const Options& options);

  // One run, whose carried results become the feeds of the next.
  Fetched Step(Trace* trace = nullptr);
  void Save(const std::string& path, const Fetched& results) const;
};

absl::Status SaveTrace(const std::string& path, const Trace& trace, const Console& console);

}  // namespace sluice::cli
