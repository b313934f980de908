// Ops that are built with the ordinary API as a model is loaded, as they have regions or state and
// so cannot wait to be expanded.

#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "frontend/graph.h"
#include "importers/onnx/recorded/records.h"

namespace sluice::onnx {

// The place that the API's nodes get, so that no diagnostic points into Sluice's own source.
inline constexpr Location kNowhere;

struct Recording {
  Graph graph;
  const NodeRecord& node;
  std::vector<Value> inputs;  // Empty for one that is left out.
  int64_t opset;
  // Adds the nodes of one of `node.graphs` to the current region, and gives its outputs.
  std::function<std::vector<Value>(const std::string& attribute,
                                   const std::vector<Value>& arguments)>
      add_graph;

  bool HasInput(size_t index) const {
    return index < inputs.size() && inputs[index].node() != nullptr;
  }

  // What the op or its body says that an input holds. It may be unknown.
  DType ExpectedType(size_t input) const;

  // These are for a check. `what` follows "needs" in the message.
  void Require(bool holds, const char* what) const;
  // One that has so many inputs, and at least so many outputs.
  void RequireGraph(const std::string& attribute, size_t arguments, size_t outputs) const;
  void RequireInputsFrom(size_t first) const;
};

struct RecordedOp {
  int since;
  std::vector<std::string> attributes;
  // Throws for a node that is wrong, before anything is built.
  void (*check)(const Recording&);
  // Gives at least as many values as the node has outputs.
  std::vector<Value> (*record)(const Recording&);
  // If it is set, the nodes that it declines are for the expanded op of the same name.
  bool (*applies)(const NodeRecord&, const std::vector<Value>& inputs, const Opsets&) = nullptr;
};

using RecordedOps = std::map<std::string, RecordedOp>;

const RecordedOps& AttentionOps();
const RecordedOps& ControlFlowOps();
const RecordedOps& RandomOps();
const RecordedOps& SequenceOps();
// All of those, by their names in the manual.
std::map<std::string, const RecordedOps*> RecordedFamilies();

}  // namespace sluice::onnx
