#pragma once

#include "frontend/graph.h"
#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

// Makes one node of each record, under the same name. Whatever is wrong with a single node becomes
// its defect, so that the rest of the graph still runs and its outputs can still be fed.
Graph BuildGraph(GraphRecord record);

}  // namespace sluice::tensorflow
