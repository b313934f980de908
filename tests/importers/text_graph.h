#pragma once

#include <string_view>

#include "sluice/sluice.h"
#include "tests/importers/node_text.h"

namespace sluice {

// Loads a file called "model" that holds `contents`.
absl::StatusOr<Graph> LoadContents(std::string_view contents);

}  // namespace sluice
