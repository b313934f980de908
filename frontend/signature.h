#pragma once

#include <string>
#include <vector>

#include "frontend/value.h"

namespace sluice {

// One of the ways in which a graph is meant to be run, with names of its own for what goes in and
// out. A saved graph keeps its signatures.
//
//   graph.AddSignature({.name = "predict", .inputs = {{"image", x}}, .outputs = {{"scores", y}}});
struct Signature {
  struct Port {
    std::string key;
    Value value;
  };

  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Effect> targets;
};

}  // namespace sluice
