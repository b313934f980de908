#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/definition_site.h"
#include "core/diagnostic.h"
#include "frontend/attributes.h"
#include "frontend/value.h"

namespace sluice {

class NodeStore;
struct OpDef;

// One application of an op. It never changes once it is in a graph, and comes after its inputs.
struct Node {
  const OpDef* op = nullptr;
  std::string name;
  std::vector<Value> inputs;
  std::vector<const Node*> control_inputs;  // Needed by this node, though it reads none of them.
  Attributes attributes;
  std::vector<TensorType> types;  // One for each output.
  DefinitionSite site;

  // Why the node cannot run. It is reported only by a run that needs the node.
  std::shared_ptr<const Diagnostic> defect;
  // In a specialised graph, the user's node that this one helps to compute.
  const Node* origin = nullptr;

  NodeStore* store = nullptr;
  int64_t id = 0;  // Its position in the graph.
};

// A value's identity, for maps and sets.
using ValueKey = std::pair<const Node*, int>;
inline ValueKey KeyOf(Value value) { return {value.node(), value.index()}; }

// The node's name and definition site.
Subject SubjectOf(const Node& node, std::string summary);

// `diagnostic`, with `node` as its first subject.
Diagnostic Blame(const Node& node, Diagnostic diagnostic);

}  // namespace sluice
