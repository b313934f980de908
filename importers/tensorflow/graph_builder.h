#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "frontend/graph.h"
#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

// Makes a node of each record, under the same name. Whatever is wrong with a single node becomes
// its defect, so that the rest of the graph still runs and its outputs can still be fed.
//
// The variables start with the checkpoint's values; it throws if that does not fit the model.
Graph BuildGraph(const ModelRecord& model, const std::optional<std::filesystem::path>& checkpoint);

// Every op that a model may use, in order.
std::vector<std::string> SupportedOpNames();

}  // namespace sluice::tensorflow
