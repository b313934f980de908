// Graphs in Sluice's own format, which `Load` and the command line open.
//
//   absl::Status saved = Save(session, "classifier.sluice");
//
// The file has the nodes, the weights, the signatures and each node's line of source. It appears
// whole or not at all, and the same graph gives the same bytes.

#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "frontend/graph.h"
#include "runtime/session.h"

namespace sluice {

struct SaveOptions {
  // Without these, the file tells nothing of your sources, and diagnostics name only its nodes.
  bool definition_sites = true;
};

// Its variables keep the first values that they were defined or loaded with.
absl::Status Save(const Graph& graph, const std::filesystem::path& path, SaveOptions options = {});

// The session's graph, whose variables start with the values that they have now.
absl::Status Save(const Session& session, const std::filesystem::path& path,
                  SaveOptions options = {});

}  // namespace sluice
