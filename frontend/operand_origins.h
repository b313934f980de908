#pragma once

#include <span>

#include "frontend/node.h"

namespace sluice {

// As `Blame`. A mismatch of types or shapes also shows where each operand came from, with its type
// from `actual` if that is given.
Diagnostic BlameWithOperands(const Node& node, Diagnostic diagnostic,
                             std::span<const TensorType> actual = {});

// Adds the node's operands, but for plain numbers, as related to the diagnostic.
void AddOperands(const Node& node, std::span<const TensorType> actual, Diagnostic& diagnostic);

}  // namespace sluice
