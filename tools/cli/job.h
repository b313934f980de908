#pragma once

#include <string>
#include <vector>

#include "sluice/sluice.h"
#include "tools/cli/commands.h"

namespace sluice::cli {

// What the commands share: the model, loaded, with its feeds read and its `--init` ops run.
struct Job {
  Graph graph;
  Session session;
  std::vector<Feed> feeds;  // All by name.
  std::vector<Endpoint> fetches;
  std::vector<std::string> fetch_names;  // As the user spelt them.
  std::vector<Endpoint> targets;

  static absl::StatusOr<Job> Open(const Options& options);

  absl::StatusOr<Fetched> Step() const { return session.Run(feeds, fetches, targets); }
  absl::Status Save(const std::string& path, const Fetched& results) const;
};

}  // namespace sluice::cli
