// Graphs in Sluice's own format, `.sluice`. All of these throw `Error`.

#pragma once

#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "core/io/input_file.h"
#include "frontend/graph.h"

namespace sluice::saved {

struct WriteOptions {
  std::map<const Node*, Tensor> values;  // By variable: what it starts with from now on.
  bool with_sites = true;
  bool with_source_lines = false;
};

void WriteGraph(const Graph& graph, const std::filesystem::path& path, const WriteOptions& options);

// The paths that a dataset's node holds. Any other node has none.
std::vector<std::string> FilesReadBy(const Node& node);

// Whether a file starts as one of this format does, whatever its version.
bool IsGraphFile(std::string_view bytes);

// The graph does not need the file afterwards. Its datasets may read the files in that file's
// folder, and those that `data` names or holds.
Graph ReadGraph(const InputFile& file, const std::vector<std::filesystem::path>& data = {});

}  // namespace sluice::saved
