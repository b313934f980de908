// A function of one element, in primitives, as a function of a batch of them.

#pragma once

#include <vector>

#include "core/sizes/names.h"
#include "frontend/node_store.h"

namespace sluice::autodiff {

// Whether it is made of plain primitives on real numbers, and of checks.
bool CanVectorize(const Region& function);

// Builds it in the current region. `batches` stand for its arguments, with a first axis of `count`
// more, which its results have too.
std::vector<Value> Vectorize(NodeStore& store, const Region& function,
                             const std::vector<Value>& batches, Size count);

}  // namespace sluice::autodiff
