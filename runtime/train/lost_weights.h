#pragma once

#include <map>
#include <string>

#include "core/io/checkpoint_file.h"

namespace sluice::train {

using TypesByName = std::map<std::string, TensorType>;

TypesByName TypesIn(const CheckpointEntries& entries);

// For a model that is to add its checkpoints to the folder of `stored`, and in time rotate that
// away. Throws unless the model has each of its variables, with the same type. The state of
// optimisers, metrics and random ops does not count, so those may change.
void RequireNoLostWeights(const CheckpointFile& stored, const TypesByName& model);

}  // namespace sluice::train
