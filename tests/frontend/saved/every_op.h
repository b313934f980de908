#pragma once

#include <vector>

#include "sluice/sluice.h"

namespace sluice {

// Between them they hold every op that the API records, with every attribute that it can have.
std::vector<Graph> GraphsOfEveryOp();

// They hold what the importers add to the nodes of a file.
std::vector<Graph> ImportedGraphs();

}  // namespace sluice
