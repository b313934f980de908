// Finds shapes in a recorded graph by specialising it for sample sizes of its inputs.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/value.h"

namespace sluice {

// The values are of one graph. Throws if no sizes will do, or if a shape depends on data.
std::vector<Shape> ProbeShapes(const std::vector<Value>& values,
                               const std::map<std::string, Shape>& given = {});

}  // namespace sluice
