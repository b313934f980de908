#pragma once

#include <filesystem>

#include "absl/status/statusor.h"
#include "frontend/graph.h"

namespace sluice {

// Opens a saved model as an ordinary graph. The file's content decides its format.
//
//   absl::StatusOr<Graph> graph = Load("classifier.pb");
//   if (!graph.ok()) return graph.status();
//   absl::StatusOr<Fetched> out = Session(*graph).Run({{"images", x}}, {"logits"});
//
// A node that Sluice cannot run does not fail the load: only a run that needs it reports it.
// `Graph::outputs` gives the model's likely results.
absl::StatusOr<Graph> Load(const std::filesystem::path& path);

}  // namespace sluice
