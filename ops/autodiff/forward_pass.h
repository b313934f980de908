// Forward-mode differentiation of a specialised graph.
//
// A primitive needs no rule for it. Its gradient is linear in that of its result, and the gradient
// of that linear map is the derivative. A branch or a loop is built again, with tangents beside its
// values.

#pragma once

#include "ops/autodiff/backward_pass.h"

namespace sluice::autodiff {

// How `y` changes as each seed's value moves by that seed's `gradient`.
Value PushForward(NodeStore& store, const std::vector<Seed>& seeds, Value y);

}  // namespace sluice::autodiff
