#pragma once

#include <vector>

#include "compiler/specialize/specialization.h"

namespace sluice {

// The fetches that join a feed and new rows, along an axis of open size, where nothing else reads
// that feed.
std::vector<Extension> FindExtensions(const Specialization& graph);

}  // namespace sluice
