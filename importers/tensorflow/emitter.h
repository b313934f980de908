// Adds the nodes of a TensorFlow model to a graph, and keeps what they all share.

#pragma once

#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "frontend/graph.h"
#include "frontend/node_store.h"
#include "importers/tensorflow/records.h"

namespace sluice::tensorflow {

// One of TensorFlow's outputs. State is found when loading, so the value of a handle to it only
// orders the nodes that use it.
struct Wire {
  static constexpr int kNoArray = -1;

  Value value;
  const Node* variable = nullptr;  // What it is a handle or a ref to.
  int array = kNoArray;            // The `TensorArray` or stack that it is a handle to.
  const Node* table = nullptr;     // The lookup table that it is a handle to.

  bool is_ref() const { return variable != nullptr && variable->attributes.Has(kReferenceAttr); }
  bool is_handle() const {
    return array != kNoArray || table != nullptr || (variable != nullptr && !is_ref());
  }
  bool HasStateOf(const Wire& other) const {
    return variable == other.variable && array == other.array && table == other.table;
  }
};

// A node of the file, with its inputs found. One that is broken has no value.
struct Task {
  NodeRecord record;
  std::string name;         // With the calls that led to it.
  bool keeps_name = false;  // It is at the top level, where users know it by that name.
  DefinitionSite site;
  std::vector<Wire> inputs;
  std::vector<const Node*> controls;
};

// What a task became.
struct Emitted {
  const Node* node = nullptr;  // For control inputs to wait for.
  std::vector<Wire> outputs;
};

// All the outputs of a node, as plain tensors.
Emitted AsEmitted(const Node& node);

class Emitter {
 public:
  explicit Emitter(const GraphRecord& top_level);

  Graph& graph() { return graph_; }
  NodeStore& store() const { return NodeStore::Of(graph_); }

  // Both add to the current region. The task's own node gets its name and its control inputs.
  const Node& AddOwn(const Task& task, Node node);
  const Node& AddHelper(const Task& task, std::string_view role, Node node);
  Value AddConstant(const Task& task, const Tensor& value);
  // One more argument of `region`, which must be the current one.
  Value AddArgument(const Task& task, Region& region, const TensorType& type);
  // A node that cannot run. It keeps its inputs, so that a run reports what is wrong with them too.
  Emitted AddDefective(const Task& task, Diagnostic defect, std::vector<TensorType> types);

  // The constant `true`, and a value that is absent.
  Value token() const { return token_; }
  Value absent() const { return absent_; }

  // The list behind each array, as of the nodes so far.
  std::map<int, Value>& arrays() { return arrays_; }

  // How many nodes have been added that change state, and so must not be added twice.
  int64_t changes() const { return changes_; }
  void NoteChange() { ++changes_; }

 private:
  const Node& Add(Node node, bool keeps_name);

  Graph graph_;
  std::unordered_set<std::string_view> reserved_names_;
  std::map<std::string, int64_t> last_suffix_;
  Value token_;
  Value absent_;
  std::map<int, Value> arrays_;
  int64_t changes_ = 0;
};

// A node that hands `values` on.
Node Forwarding(const std::vector<Value>& values);

}  // namespace sluice::tensorflow
