#pragma once

#include <vector>

#include "importers/tensorflow/links.h"
#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

// A GraphDef does not say what its results are. These are the positions of the nodes that nothing
// uses, less those that serve saving, logging, checking or training.
std::vector<int> LikelyOutputs(const GraphRecord& graph, const Links& links);

}  // namespace sluice::tensorflow
