// Graphs in Sluice's own format, which `Load` and the command line open.
//
//   absl::Status saved = Save(session, "classifier.sluice");
//
// The file has the nodes, the weights, the signatures and where each node was defined. It appears
// whole or not at all, and is on the disk when `Save` returns. The same graph gives the same bytes.
// A name of another format, such as "model.onnx", is an error.

#pragma once

#include <filesystem>

#include "absl/status/status.h"
#include "frontend/graph.h"
#include "runtime/session/session.h"

namespace sluice {

struct SaveOptions {
  // Each node's file, line and function, and its callers'; but no absolute path. Without these, the
  // file tells nothing of your sources, and diagnostics name only its nodes.
  bool definition_sites = true;
  // The text of those lines too, comments included, for diagnostics to quote.
  bool source_lines = false;
  WarningOptions warnings;
};

// Its variables keep the first values that they were defined or loaded with. It warns if a session
// has trained them.
absl::Status Save(const Graph& graph, const std::filesystem::path& path, SaveOptions options = {});

// The session's graph, whose variables start with the values that they have now.
absl::Status Save(const Session& session, const std::filesystem::path& path,
                  SaveOptions options = {});

}  // namespace sluice
