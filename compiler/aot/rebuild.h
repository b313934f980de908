#pragma once

#include <functional>
#include <map>

#include "compiler/specialize/specialization.h"

namespace sluice::aot {

// A copy in which `edit` may have changed the types and attributes of each node, which still has
// its old id then.
Specialization Edited(const Specialization& graph, const std::function<void(Node&)>& edit);

// A copy in which some feeds and unwritten variables are constants, and so no longer inputs. They
// are given by their placeholders.
Specialization WithConstants(const Specialization& graph,
                             const std::map<const Node*, Tensor>& values);

}  // namespace sluice::aot
