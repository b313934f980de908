#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "frontend/graph.h"
#include "runtime/warnings/warnings.h"

namespace sluice {

struct LoadOptions {
  // The variables' first values: a safetensors file, or a folder of Sluice's checkpoints; or for a
  // TensorFlow model, its checkpoint's prefix, one of its files or its folder. A SavedModel has its
  // own.
  std::optional<std::filesystem::path> checkpoint;
  // Its keys name tensors, and its outputs are the graph's. By default the only one, or else
  // "serving_default".
  std::optional<std::string> signature;
  // Of one of a SavedModel's graphs. By default the only one, or else "serve".
  std::vector<std::string> tags;
  // Files and folders that the datasets of a saved graph may read, beside those in its own folder.
  std::vector<std::filesystem::path> data;
  WarningOptions warnings;
};

// Opens a saved model as an ordinary graph. The file's content decides its format.
//
//   absl::StatusOr<Graph> graph = Load("classifier.pb");
//   if (!graph.ok()) return graph.status();
//   absl::StatusOr<Fetched> out = Session(*graph).Run({{"images", x}}, {"logits"});
//
// A node that Sluice cannot run does not fail the load: only a run that needs it reports it.
// `Graph::outputs` gives the model's likely results.
absl::StatusOr<Graph> Load(const std::filesystem::path& path, const LoadOptions& options = {});

// The same from a file's contents, which it does not need afterwards. Such a model has no folder,
// so it can read no file that `options` does not name.
absl::StatusOr<Graph> LoadFromMemory(std::string_view contents, const LoadOptions& options = {});

}  // namespace sluice
