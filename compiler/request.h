#pragma once

#include <vector>

#include "core/program.h"
#include "frontend/node.h"

namespace sluice {

// What a run is given and what it is asked for.
struct Request {
  struct Feed {
    Value value;
    BufferType type;
    const Tensor* tensor = nullptr;  // Null when only the type is known, as in `Prepare`.
  };
  std::vector<Feed> feeds;
  std::vector<Value> fetches;
  std::vector<const Node*> targets;
};

}  // namespace sluice
