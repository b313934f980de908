#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/diagnostics/definition_site.h"
#include "core/diagnostics/diagnostic.h"
#include "frontend/common_attributes.h"
#include "frontend/value.h"

namespace sluice {

class NodeStore;
struct Provenance;
struct OpDef;

// A branch, or the body of a loop. Its nodes may use those of the regions around it.
//
// The inputs and outputs of a loop, and the arguments and results of its regions, all begin with
// the values that it carries, in the same order; its attribute `carried` counts them.
struct Region {
  Region* parent = nullptr;     // Null at the top level.
  const Node* owner = nullptr;  // Null while it is being built.
  std::vector<const Node*> nodes;
  std::vector<Value> arguments;
  std::vector<Value> results;
  Value condition;  // Whether the loop goes on, if this region decides that.
};

// Whether `inner` is `outer` or lies within it. Null is the top level.
bool IsWithin(const Region* inner, const Region* outer);

// One application of an op. It never changes once it is in a graph, and comes after its inputs.
struct Node {
  const OpDef* op = nullptr;
  std::string name;
  std::vector<Value> inputs;
  std::vector<const Node*> control_inputs;  // Needed by this node, though it reads none of them.
  Attributes attributes;
  std::vector<TensorType> types;  // One for each output.
  std::vector<Region*> regions;
  DefinitionSite site;
  Region* region = nullptr;  // The one that it is in.
  bool has_effect = false;   // It runs whenever its region does, though nothing uses it.

  // Why the node cannot run. It is reported only by a run that needs the node.
  std::shared_ptr<const Diagnostic> defect;
  // In a specialised graph, the user's node that this one helps to compute.
  const Node* origin = nullptr;
  std::shared_ptr<const Provenance> provenance;  // Of that; null if there is none.

  NodeStore* store = nullptr;
  int64_t id = 0;  // Its position in the graph.
};

// A value's identity, for maps and sets.
struct ValueKey {
  const Node* node;
  int index;

  auto operator<=>(const ValueKey&) const = default;
};
inline ValueKey KeyOf(Value value) { return {value.node(), value.index()}; }

// The name of the node's op, without its format's prefix.
std::string_view KindOf(const Node& node);
bool IsAmong(const Node& node, std::initializer_list<std::string_view> kinds);

// The node's name and definition site.
Subject SubjectOf(const Node& node, std::string summary);

// Why `value`, which has no node, cannot be used. `action` is as in "cannot fetch a `Value`".
Diagnostic DescribeEmpty(Value value, std::string_view action);

// `diagnostic`, with `node` as its first subject.
Diagnostic Blame(const Node& node, Diagnostic diagnostic);

}  // namespace sluice

template <>
struct std::hash<sluice::ValueKey> {
  size_t operator()(sluice::ValueKey key) const noexcept {
    return std::hash<const sluice::Node*>()(key.node) + key.index;
  }
};
