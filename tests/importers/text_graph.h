#pragma once

#include <string_view>

#include "sluice/sluice.h"
#include "tests/importers/node_text.h"

namespace sluice {

// Loads a file called "model" that holds `contents`.
absl::StatusOr<Graph> LoadContents(std::string_view contents);

// Without feeds, on the reference engine. A graph that did not load gives its status.
absl::StatusOr<Fetched> Fetch(const absl::StatusOr<Graph>& graph, const std::string& name);

}  // namespace sluice
