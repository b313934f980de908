#pragma once

#include "importers/tensorflow/records.h"
#include "importers/tensorflow/schema.pb.h"

namespace sluice::tensorflow {

// The names of the results of each function in a library.
using OutputsOfFunctions = std::map<std::string, std::vector<std::string>>;

// A function's body, whose nodes then name their inputs as those of a graph do.
GraphRecord ReadFunction(const schema::Function& function, const OutputsOfFunctions& functions,
                         const std::string& file);

}  // namespace sluice::tensorflow
