#pragma once

#include <map>
#include <string>

#include "importers/tensorflow/task_binding.h"

namespace sluice::tensorflow {

bool IsVariable(const NodeRecord& node);
// Nodes with one identity are one variable.
std::string IdentityOfVariable(const NodeRecord& node);

// What is known of the variables before their nodes are made, by their identities.
struct VariableFacts {
  std::map<std::string, Tensor> values;
  std::map<std::string, std::string> initializers;  // The names of ops.
};

// Makes the nodes of variables, and of the ops that read and write them.
class VariableEmitter {
 public:
  VariableEmitter(Emitter& emitter, const ModelRecord& model, const VariableFacts& facts)
      : emitter_(emitter), model_(model), facts_(facts) {}

  Emitted EmitVariable(const Task& task);
  // Of whether a variable has a value.
  Emitted EmitTest(Task& task);
  Emitted EmitAccess(Task& task, const TensorFlowOp& op);

 private:
  Emitter& emitter_;
  const ModelRecord& model_;
  const VariableFacts& facts_;
  std::map<std::string, const Node*> variables_;
  std::map<const Node*, const Node*> variable_tests_;
};

}  // namespace sluice::tensorflow
