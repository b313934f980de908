// Finds shapes in a recorded graph by expanding it with symbols for its inputs' open sizes.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/node.h"

namespace sluice {

// The values are of one graph. Throws if no sizes will do, or if a shape depends on data.
std::vector<Shape> ProbeShapes(const std::vector<Value>& values,
                               const std::map<std::string, Shape>& given = {});

// Of all the tensors that they are computed from, as far as those can be found.
std::map<ValueKey, Shape> ShapesBehind(const std::vector<Value>& values);

}  // namespace sluice
