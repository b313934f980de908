#pragma once

#include <map>
#include <string>
#include <vector>

#include "importers/tensorflow/emitter.h"

namespace sluice::tensorflow {

struct TensorFlowOp;

bool IsVariable(const NodeRecord& node);
// Nodes with one identity are one variable.
std::string IdentityOfVariable(const NodeRecord& node);

// What is known of the variables before their nodes are made, by their identities.
struct VariableFacts {
  std::map<std::string, Tensor> values;
  std::map<std::string, std::string> initializers;  // The names of ops.
};

// The ops without regions that the graph builder knows, though the registry does not.
std::vector<std::string> StateOpNames();

// Makes the nodes of any op that has no regions.
class OpEmitter {
 public:
  OpEmitter(Emitter& emitter, const ModelRecord& model, const VariableFacts& facts);

  // Throws if the task does not fit its op.
  Emitted Emit(Task& task);
  // Hands on the first `count` inputs, with the state that they stand for.
  Emitted Forward(const Task& task, size_t count);

  // An array, and then that of its gradients for each `source` in the model.
  int arrays_per_handle() const { return 1 + static_cast<int>(gradient_sources_.size()); }

 private:
  static Node Bind(Task& task, const TensorFlowOp& op);
  Emitted EmitVariable(const Task& task);
  Emitted EmitVariableTest(Task& task);
  Emitted EmitVariableAccess(Task& task, const TensorFlowOp& op);
  void FollowSplits(Task& task, int array);
  Emitted EmitArrayAccess(Task& task, const TensorFlowOp& op);
  Emitted EmitGradientArray(const Task& task);
  Emitted EmitRandom(Task& task, const TensorFlowOp& op);

  Emitter& emitter_;
  const ModelRecord& model_;
  const VariableFacts& facts_;
  std::map<std::string, const Node*> variables_;
  std::map<const Node*, const Node*> variable_tests_;
  std::map<std::string, int> gradient_sources_;
  std::map<int, int> stacked_arrays_;   // By the stack that holds their handles.
  std::map<int, Value> split_lengths_;  // Has every array that can grow.
  int next_array_ = 0;
};

}  // namespace sluice::tensorflow
