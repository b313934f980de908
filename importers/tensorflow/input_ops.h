// TensorFlow's datasets, iterators and queues become Sluice's own.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "importers/tensorflow/emitter.h"

namespace sluice::tensorflow {

std::vector<std::string> InputOpNames();
bool IsInputOp(std::string_view name);

// Adds a function's nodes to the current region, and gives its results.
using Inliner =
    std::function<std::vector<Wire>(const std::string& function, const std::vector<Wire>&)>;

// Throws if the task does not fit its op.
Emitted EmitInputOp(Emitter& emitter, Task& task, const Inliner& inline_function);

}  // namespace sluice::tensorflow
