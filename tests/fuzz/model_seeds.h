#pragma once

#include <vector>

#include "frontend/graph.h"
#include "tests/fuzz/targets.h"

namespace sluice::fuzz {

// A model of each op case. What may decide a shape is a constant, so that it is mutated too.
Inputs GraphDefTextSeeds();
Inputs GraphDefSeeds();
Inputs OnnxSeeds();

// GraphDefs with branches, loops, functions, lists, variables and datasets.
Inputs ControlFlowSeeds();

// What the API's ops and the primitives record, a graph for each few.
std::vector<Graph> RecordedGraphs();

// The file that ONNX seeds have their external data in.
inline constexpr const char* kWeightsFile = "weights.bin";

}  // namespace sluice::fuzz
