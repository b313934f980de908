#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/check/pruning.h"

namespace sluice {

// Whether a variable has no value yet. If the function is empty, all have one.
using LacksValue = std::function<bool(const Node& variable)>;

// The placeholders that a request needs and is not given, in order of definition. That includes
// those from which the variables that it is the first to use are initialised.
std::vector<Value> MissingFeeds(const Request& request, const NeededNodes& needed,
                                const LacksValue& lacks_value);

// One diagnostic for them all, if there are any.
std::optional<Diagnostic> ReportMissingFeeds(const Request& request, const NeededNodes& needed,
                                             const LacksValue& lacks_value);

// "f32[batch, 784]", or "bool, scalar".
std::string DescribeFeed(const TensorType& type);

}  // namespace sluice
