#pragma once

#include <string_view>

#include "frontend/node_store.h"

namespace sluice {

// Both take "node" or "node:output", and throw a diagnostic that suggests the nearest names. `verb`
// is what the caller wanted to do with it, such as "feed".
Value FindValue(const NodeStore& store, std::string_view name, std::string_view verb);
const Node& FindNode(const NodeStore& store, std::string_view name, std::string_view verb);

}  // namespace sluice
